"""Where a receiver may write each file that it is sent."""

import errno
import os
from collections.abc import Callable, Collection

from minicondor.files.errors import TransferError
from minicondor.files.plan import Target, TransferPlan
from minicondor.files.unpack import Destinations

COLLISION_SUFFIX = ".sandbox"
"""Added to the name of an output that would replace the job's log, stdout or stderr."""
_LOGS = ("UserLog", "SUBMIT_UserLog", "DAGManNodesLog")


def folder_destinations(folder: str, *, dropping: Collection[str] = ()) -> Destinations:
    """Every name goes below the folder, unless it begins with one of those to drop."""
    return lambda name: None if name.partition("/")[0] in dropping else Target(folder, name)


def output_destinations(plan: TransferPlan, spool: str | None = None) -> Callable[[str], Target]:
    """The outputs that the job's ad leads one to expect go where it says, and nothing else.

    Given a folder in the spool, they wait there under their own names instead.
    """
    reserved = ReservedFiles(plan)

    def destination(name: str) -> Target:
        if not plan.expects(name) or (target := plan.target(name)).url:
            raise TransferError(errno.EPERM, f"{name} is not among the job's outputs")
        return Target(spool, name) if spool else reserved.avoid(name, target)

    return destination


def retrieved_destinations(plan: TransferPlan) -> Destinations:
    """For outputs from a spool, which also lists the folders above them. Those are skipped."""
    reserved = ReservedFiles(plan)

    def destination(name: str) -> Target | None:
        target = plan.target(name) if plan.expects(name) else None
        return None if target is None or target.url else reserved.avoid(name, target)

    return destination


class ReservedFiles:
    """The files at the access point that no file from the sandbox may replace."""

    def __init__(self, plan: TransferPlan) -> None:
        self._plan = plan
        self._logs = [os.path.join(plan.home, log) for log in map(plan.job.text, _LOGS) if log]
        self._streams = [each.path for each in map(plan.target, plan.streams) if not each.url]

    def avoid(self, name: str, target: Target) -> Target:
        """Where the output of this name goes instead of `target`. It may block."""
        reserved = self._logs if name in self._plan.streams else self._logs + self._streams
        if not any(_would_replace(target.path, path) for path in reserved):
            return target
        if target.below:
            return Target(target.named, target.below + COLLISION_SUFFIX)
        return Target(target.named + COLLISION_SUFFIX)


def _would_replace(path: str, other: str) -> bool:
    """Names come first, so that a log on a stalled file system stalls no other output."""
    return (
        os.path.basename(path) == os.path.basename(other)
        and os.path.realpath(path) == os.path.realpath(other)
        and (os.path.isfile(path) or not os.path.exists(path))  # a device is only written to
    )
