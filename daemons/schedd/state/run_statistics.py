"""The attributes in which a job keeps count of its runs: when, where, how long, and why not."""

from typing import NamedTuple

from minicondor.classad import ClassAd, World
from minicondor.config import Config
from minicondor.eventlog import events as job_log
from minicondor.model.jobs import HoldCode, VacateCode
from minicondor.model.slots import resources_of
from minicondor.wire.runs import Evicted, Exited
from minicondor.words import split_list

from .records import Claim, Job, Run

MAX_HISTORY_LENGTH = 100
MAX_COOL_DOWN = 600
_LABELS = {int(code): code.name.title().replace("_", "") for code in (*HoldCode, *VacateCode)}
_OF_ONE_RUN = (
    *("VacateReason", "VacateReasonCode", "VacateReasonSubCode"),
    *("InputPluginResultList", "InputPluginInvocations"),
    *("OutputPluginResultList", "OutputPluginInvocations"),
    *("JobCurrentStartTransferInputDate", "JobCurrentFinishTransferInputDate"),
    *("JobCurrentStartTransferOutputDate", "JobCurrentFinishTransferOutputDate"),
)


class RunSettings(NamedTuple):
    machine_attributes: tuple[str, ...] = ()
    history_length: int = 1
    claim_worklife: float = -1
    has_shadow_hooks: bool = False

    @classmethod
    def of(cls, config: Config) -> "RunSettings":
        hooks = (name for name in config.names() if name.upper().endswith("_SHADOW_PREPARE_JOB"))
        return cls(
            tuple(config.words("SYSTEM_JOB_MACHINE_ATTRS")),
            config.integer("SYSTEM_JOB_MACHINE_ATTRS_HISTORY_LENGTH"),
            config.real("CLAIM_WORKLIFE"),
            any(map(config.get, hooks)),
        )


def record_start(job: Job, claim: Claim, time: float, settings: RunSettings, world: World) -> None:
    ad, slot, now = job.ad, claim.info.slot, int(time)
    for counter in ("NumShadowStarts", "NumJobMatches", "JobRunCount"):
        job.increment(counter)
    if "JobCurrentStartDate" in ad:
        ad["JobLastStartDate"] = ad["JobCurrentStartDate"]
        job.unset("JobCurrentStartExecutingDate")
    ad.setdefault("JobStartDate", now)
    ad.update(JobCurrentStartDate=now, ShadowBday=now, PublicClaimId=claim.id)
    ad.update(RemoteHost=claim.slot_name, StartdIpAddr=claim.startd_address, LastMatchTime=now)
    if "InitialWaitDuration" in ad:
        for name in _OF_ONE_RUN:
            job.unset(name)
    else:
        ad["InitialWaitDuration"] = max(0, now - ad.integer("QDate", now))
    if settings.machine_attributes or "JobMachineAttrs" in ad:
        length = max(ad.integer("JobMachineAttrsHistoryLength", 1), settings.history_length)
        names = [*settings.machine_attributes, *split_list(ad.text("JobMachineAttrs", ""))]
        for name in {name.lower(): name for name in names if name.isidentifier()}.values():
            _push(ad, f"MachineAttr{name}", slot_value(name, slot, ad, world), length)
    if "LastMatchListLength" in ad:
        _push(ad, "LastMatchName", claim.slot_name, ad.integer("LastMatchListLength", 0))
    if settings.has_shadow_hooks:
        ad["HasShadowHooks"] = True
    if "SuccessCheckpointExitCode" in ad and settings.claim_worklife >= 0:
        ad["ClaimWorklifeExpiration"] = claim.info.since + settings.claim_worklife
    ad.update({f"{name}Provisioned": amount for name, amount in resources_of(slot).items()})


def slot_value(name: str, slot: ClassAd, job: ClassAd, world: World) -> object:
    return slot.lookup(name).eval(slot, job, world=world) if name in slot else None


def _push(ad: ClassAd, prefix: str, value: object, length: int) -> None:
    """PREFIX0 is the latest."""
    for at in reversed(range(min(length, MAX_HISTORY_LENGTH))):
        if not at:
            ad[f"{prefix}0"] = value
        elif f"{prefix}{at - 1}" in ad:
            ad[f"{prefix}{at}"] = ad.lookup(f"{prefix}{at - 1}")


def record_transfer(job: Job, files: str, is_start: bool, time: int) -> None:
    """`files` is Input or Output."""
    ad, short = job.ad, files.removesuffix("put")
    ad[f"Transferring{files}"] = is_start
    if is_start:
        job.increment(f"Num{files}TransferStarts")
        ad[f"JobCurrentStartTransfer{files}Date"] = ad[f"Transfer{short}Started"] = time
    else:
        ad[f"JobCurrentFinishTransfer{files}Date"] = ad[f"Transfer{short}Finished"] = time
        job.increment("CumulativeTransferTime", time - ad.integer(f"Transfer{short}Started", time))


def record_durations(job: Job, run: Run, busy: int) -> None:
    """The parts come from two hosts' clocks, so each is kept within the whole."""
    ad = job.ad
    setup = min(ad.integer("ActivationSetupDuration", 0), busy) if run.executed else busy
    executing = ad.integer("ActivationExecutionDuration", 0) if run.executed else 0
    since = max(int(run.began) + setup, ad.integer("JobLastCheckpointTime", 0))
    ad["ActivationDuration"], ad["ActivationSetupDuration"] = busy, setup
    ad["ActivationTeardownDuration"] = max(0, int(run.began) + busy - since - executing)


def commit_time(job: Job, slot: ClassAd, run: Run, now: int) -> None:
    """The time since the run began, or last saved a checkpoint, can no longer be lost."""
    seconds = max(0, now - max(int(run.began), job.ad.integer("JobLastCheckpointTime", 0)))
    if seconds:
        job.increment("CommittedTime", seconds)
        job.increment("CommittedSlotTime", seconds * slot.real("SlotWeight", 1.0))


def exit_for_log(exited: Exited) -> job_log.Exit:
    by_signal = exited.code is None
    return job_log.Exit((exited.signal if by_signal else exited.code) or 0, by_signal)


def record_exit(job: Job, exited: Exited) -> job_log.Exit:
    how = exit_for_log(exited)
    job.ad.update(ExitBySignal=how.by_signal, JobCoreDumped=exited.core_dumped)
    job.ad["ExitSignal" if how.by_signal else "ExitCode"] = how.number
    job.unset("ExitCode" if how.by_signal else "ExitSignal")
    return how


def record_vacate(job: Job, run: Run, ending: Evicted, usual: VacateCode, now: float) -> None:
    """For a run whose job goes back to idle without having exited."""
    ad = job.ad
    code = ending.code or ad.integer("VacateReasonCode") or int(usual)
    ad.update(VacateReasonCode=int(code), VacateReasonSubCode=ending.subcode)
    count_by_reason(job, "NumVacates", code)
    if run.executed:
        return
    count_by_reason(job, "NumVacates", code, "PreExecution")
    if ending.code:  # the same slot would refuse it again at once
        job.increment("NumJobCoolDowns")
        pause = 2 ** min(max(ad.integer("NumJobCoolDowns", 1), 1), 10)
        ad["JobCoolDownExpiration"] = int(now) + min(pause, MAX_COOL_DOWN)


def count_by_reason(job: Job, counter: str, code: int, suffix: str = "") -> None:
    job.increment(counter + suffix)
    name, label = f"{counter}ByReason{suffix}", _LABELS.get(code, "Unspecified")
    earlier = job.ad.get(name)
    counts = earlier.copy() if isinstance(earlier, ClassAd) else ClassAd()
    counts[label] = counts.integer(label, 0) + 1
    job.ad[name] = counts
