"""When a job with a `deferral_time` is ready for a slot."""

from minicondor.classad import ClassAd, World
from minicondor.model.numbers import clamp


def matching_time(job: ClassAd) -> float:
    """A time such as `time() + 60` counts from when the job has a slot, so it needs one at once."""
    times = {
        job.real("DeferralTime", 0, world=World(now, lambda: 0)) for now in (lambda: 0, lambda: 1e6)
    }
    return clamp(times.pop()) - clamp(job.real("DeferralPrepTime", 300)) if len(times) == 1 else 0
