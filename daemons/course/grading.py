"""Running a lab's checks on a student's folder."""

import contextlib
import inspect
import shlex
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn

from minicondor.errors import MinicondorError

from .attempt import POLICY_FILE, REPLAYS, Attempt

Check = Callable[[Attempt], None]
CHECK_TIMEOUT = 60
"""Seconds of CPU time. Ten times as many may pass on the clock."""


class Result(NamedTuple):
    name: str
    description: str
    passed: bool
    explanation: str = ""
    replay: str | None = None
    """A file, from the lab's folder."""
    command: str | None = None
    """What shows the failure again, when run in that folder."""


class _TooSlow(BaseException):
    """No Exception, so that the student's code does not catch it by chance."""


def grade(check: Check, folder: Path) -> Result:
    name, description = check.__name__.replace("_", "-"), inspect.getdoc(check) or ""
    replay = folder / REPLAYS / f"{name}.json"
    with contextlib.suppress(OSError):
        replay.unlink()
    attempt = Attempt(folder, scratch := Path(tempfile.mkdtemp(prefix="minicondor-check-")))
    try:
        with _time_limit():
            explanation = _explanation(check, attempt)
        if not explanation:
            return Result(name, description, True)
        failed = Result(name, description, False, explanation, command=attempt.command or None)
        return _with_replay(failed, attempt, replay)
    except _TooSlow:
        attempt.pool = None  # it may be in the middle of a step
        return Result(
            name, description, False, "your code did not finish; look for an endless loop"
        )
    finally:
        if attempt.pool:
            attempt.pool.stop()
        shutil.rmtree(scratch, ignore_errors=True)


def _explanation(check: Check, attempt: Attempt) -> str:
    explanation = ""
    try:
        check(attempt)
    except (AssertionError, MinicondorError) as error:
        explanation = str(error) or repr(error)
    # The negotiator stands in for a policy that fails, and would pass some checks for it.
    if attempt.pool and (errors := attempt.pool.policy_errors()):
        return f"your policy failed: {errors[0]}"
    return explanation


def _with_replay(failed: Result, attempt: Attempt, replay: Path) -> Result:
    if not attempt.pool:
        return failed
    try:
        replay.parent.mkdir(exist_ok=True)
        attempt.pool.save(replay, note=failed.explanation)
    except (OSError, MinicondorError):  # a grader's copy of the folder may be read-only
        return failed
    path = str(replay.relative_to(attempt.folder))
    policy = ["--policy", POLICY_FILE] if attempt.uses_policy else []
    return failed._replace(replay=path, command=shlex.join(["minicondor", "debug", path, *policy]))


@contextlib.contextmanager
def _time_limit() -> Iterator[None]:
    def give_up(*_: object) -> NoReturn:
        raise _TooSlow

    for number in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(number, give_up)
    signal.setitimer(signal.ITIMER_PROF, CHECK_TIMEOUT)
    signal.setitimer(signal.ITIMER_REAL, 10 * CHECK_TIMEOUT)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)
