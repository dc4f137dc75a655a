"""Where a receiver lets names go."""

import errno
import functools
import os
from collections.abc import Callable, Collection

from minicondor.files.plan import Plan, Target
from minicondor.files.problems import FileProblem
from minicondor.files.unpacking import Destinations

ASIDE = ".sandbox"
"""Added to the name of an output that would replace the job's log, stdout or stderr."""
_LOGS = ("UserLog", "SUBMIT_UserLog", "DAGManNodesLog")


def into(folder: str, *, dropping: Collection[str] = ()) -> Destinations:
    """Every name goes below the folder, unless it begins with one of those to drop."""
    return lambda name: None if name.partition("/")[0] in dropping else Target(folder, name)


def homeward(plan: Plan, spool: str | None = None) -> Callable[[str], Target]:
    """The outputs that the job's ad leads one to expect go where it says, and nothing else.

    Given a folder in the spool, they wait there under their own names instead.
    """
    reserved = ReservedFiles(plan)

    def destination(name: str) -> Target:
        if not plan.expects(name) or (target := plan.target(name)).url:
            raise FileProblem(errno.EPERM, f"{name} is not among the job's outputs")
        return Target(spool, name) if spool else reserved.avoid(name, target)

    return destination


class ReservedFiles:
    """The files at the access point that no file from the sandbox may replace."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def avoid(self, name: str, target: Target) -> Target:
        """Where the output of this name goes instead of `target`. It may block."""
        if target.below and os.path.basename(target.below) not in self._base_names:
            return target
        path = os.path.realpath(target.path)
        if path not in self._logs and (name in self._plan.streams or path not in self._streams):
            return target
        if target.below:
            return Target(target.named, target.below + ASIDE)
        return Target(target.named + ASIDE)

    @functools.cached_property
    def _logs(self) -> dict[str, str]:
        names = filter(None, map(self._plan.job.text, _LOGS))
        return _by_real_path([os.path.join(self._plan.home, name) for name in names])

    @functools.cached_property
    def _streams(self) -> dict[str, str]:
        targets = map(self._plan.target, self._plan.streams)
        return _by_real_path([target.path for target in targets if not target.url])

    @functools.cached_property
    def _base_names(self) -> set[str]:
        pairs = (*self._logs.items(), *self._streams.items())
        return {os.path.basename(path) for pair in pairs for path in pair}


def _by_real_path(paths: list[str]) -> dict[str, str]:
    """A device or a FIFO is left out, since writing to it replaces nothing."""
    plain = (path for path in paths if os.path.isfile(path) or not os.path.exists(path))
    return {os.path.realpath(path): path for path in plain if "\0" not in path}
