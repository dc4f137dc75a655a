"""Jobs that are not worth trying against every slot."""

from minicondor.classad import ClassAd
from minicondor.classad.evaluator import exceeds_work_limit

_TRIED_ON_EACH_SLOT = ("Requirements", "Rank", "RequestCpus", "RequestMemory", "RequestDisk")


def too_costly_attribute(job: ClassAd) -> str | None:
    """One that would cost a whole work budget for each slot, only to come out as an error."""
    return next(
        (name for name in _TRIED_ON_EACH_SLOT if exceeds_work_limit(job, name.lower())), None
    )
