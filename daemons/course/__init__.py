"""The course's graded labs: `minicondor lab`.

    the command         __main__ (start here), labs
    checking an answer  grading, attempt, checks/
    what `start` copies handouts/

The solutions are in `tests/course`, which is not installed.
"""
