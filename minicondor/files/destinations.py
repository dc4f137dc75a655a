"""Where a receiver lets names go."""

import errno
from collections.abc import Callable, Collection

from minicondor.files.plan import Plan, Target
from minicondor.files.problems import FileProblem
from minicondor.files.unpacking import Destinations


def into(folder: str, *, dropping: Collection[str] = ()) -> Destinations:
    """Every name goes below the folder, unless it begins with one of those to drop."""
    return lambda name: None if name.partition("/")[0] in dropping else Target(folder, name)


def homeward(plan: Plan, spool: str | None = None) -> Callable[[str], Target]:
    """The outputs that the job's ad leads one to expect go where it says, and nothing else.

    Given a folder in the spool, they wait there under their own names instead.
    """

    def destination(name: str) -> Target:
        if not plan.expects(name) or (target := plan.target(name)).url:
            raise FileProblem(errno.EPERM, f"{name} is not among the job's outputs")
        return Target(spool, name) if spool else target

    return destination
