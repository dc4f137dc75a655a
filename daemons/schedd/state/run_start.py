"""What the start of a run adds to its job's ad."""

from minicondor.model.slots import resources_of

from . import run_statistics
from .queue_state import QueueState
from .records import Claim, Job


def record_start(state: QueueState, job: Job, claim: Claim, time: float) -> None:
    now = int(time)
    for counter in ("NumShadowStarts", "NumJobMatches", "JobRunCount"):
        job.increment(counter)
    if "JobCurrentStartDate" in job.ad:
        job.ad["JobLastStartDate"] = job.ad["JobCurrentStartDate"]
        job.unset("JobCurrentStartExecutingDate")
    job.ad.setdefault("JobStartDate", now)
    job.ad.update(JobCurrentStartDate=now, ShadowBday=now, PublicClaimId=claim.id)
    job.ad.update(RemoteHost=claim.slot_name, StartdIpAddr=claim.startd_address)
    settings = state.settings
    run_statistics.record_start(job, claim, now, settings, state.world)
    if settings.has_shadow_hooks:
        job.ad["HasShadowHooks"] = True
    if "SuccessCheckpointExitCode" in job.ad and settings.claim_worklife >= 0:
        job.ad["ClaimWorklifeExpiration"] = claim.info.since + settings.claim_worklife
    provisioned = resources_of(claim.info.slot)
    job.ad.update({f"{name}Provisioned": amount for name, amount in provisioned.items()})
