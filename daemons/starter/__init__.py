"""A starter runs a claim's jobs on the execute host, one after another.

Start with `starter`, and then `run`, which takes one job from its inputs to its report.

    staying alive   lease, shadow_line, stalls
    the files       sandbox, scratch (its blocking work), streaming
    the program     deferral, launching, execution, limits, shutdown
    where it runs   payload (on the host), in_apptainer, in_docker, images
    looking in      visits, tail, shell, chirp
"""
