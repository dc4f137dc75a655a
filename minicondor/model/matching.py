"""Whether a job is ready to be matched: its deferral time, and the cost of its expressions."""

from minicondor.classad import ClassAd, World
from minicondor.classad.evaluator import exceeds_work_limit
from minicondor.model.numbers import clamp

_EVALUATED_PER_SLOT = ("Requirements", "Rank", "RequestCpus", "RequestMemory", "RequestDisk")


def too_costly_attribute(job: ClassAd) -> str | None:
    """An attribute that would use up the work budget on every slot, and then be `error`."""
    return next(
        (name for name in _EVALUATED_PER_SLOT if exceeds_work_limit(job, name.lower())), None
    )


def matching_time(job: ClassAd) -> float:
    """A time such as `time() + 60` counts from when the job has a slot, so it needs one at once."""
    times = {
        job.real("DeferralTime", 0, world=World(now, lambda: 0)) for now in (lambda: 0, lambda: 1e6)
    }
    return clamp(times.pop()) - clamp(job.real("DeferralPrepTime", 300)) if len(times) == 1 else 0
