"""Failed runs that are tried again, where others put the job on hold."""

from minicondor.classad import ClassAd, World
from minicondor.model.jobs import DISK_EXCEEDED, MEMORY_EXCEEDED, HoldCode, TransferSubcode
from minicondor.model.numbers import clamp
from minicondor.wire.runs import Evicted, Failed

from .records import Job

_RESOURCES = {MEMORY_EXCEEDED: ("Memory", "MB"), DISK_EXCEEDED: ("Disk", "KB")}
_OVER_LIMIT = HoldCode.JOB_OUT_OF_RESOURCES, HoldCode.STARTD_HELD_JOB
_HOST_FAULTS: dict[tuple[int, int], str] = {
    **{(HoldCode.TRANSFER_INPUT_ERROR, each): "TransferInputError" for each in TransferSubcode},
    (HoldCode.TRANSFER_OUTPUT_ERROR, TransferSubcode.PLUGIN_NOT_FOUND): "TransferOutputError",
}
"""These get one more try, by their name in `NumVacatesByReason`. An upload that a plugin began does
not, since it would cost the whole run again."""
_MAX_INCREASES = 1000


def retry(job: Job, slot: ClassAd, failure: Failed, world: World) -> Evicted | None:
    """The eviction that the failure counts as, if it does. It may raise the job's request."""
    code, subcode = failure.code, failure.subcode
    if code in _OVER_LIMIT and subcode in _RESOURCES:
        name, unit = _RESOURCES[subcode]
        if amount := _next_request(job, slot, name, world):
            job.ad[f"Request{name}"] = amount
            reason = f"The job went over its {name.lower()} limit; it now requests {amount} {unit}"
            return Evicted(reason, code, subcode)
    elif label := _HOST_FAULTS.get((code, subcode)):
        earlier = job.ad.get("NumVacatesByReason")
        if not (isinstance(earlier, ClassAd) and label in earlier):
            return Evicted(failure.reason, code, subcode)
    return None


def _next_request(job: Job, slot: ClassAd, name: str, world: World) -> int | None:
    """The first step of `retry_request_NAME` that is more than the job had."""
    ad, request = job.ad, f"Request{name}"
    amount = clamp(ad.real(request, 0, target=slot, world=world))
    had = max(amount, slot.real(name, 0))
    if isinstance(sizes := ad.get(f"Retry{request}"), list):
        return next((size for size in sizes if type(size) is int and size > had), None)
    increase, limit = f"Retry{request}Increase", ad.real(f"Retry{request}Max", world=world)
    if ad.real(increase, target=slot, world=world) is None:
        return int(clamp(limit)) if limit and limit > had else None
    trial, is_total = ad.copy(), request.lower() in ad.lookup(increase).references()
    for _ in range(_MAX_INCREASES if limit else 1):
        trial[request] = int(amount)
        amount = clamp(trial.real(increase, 0, world=world) + (0 if is_total else amount))
        if amount > had:
            break
    if limit is None:
        job.unset(increase)  # with no maximum, it is used once
    amount = min(amount, clamp(limit or amount))
    return int(amount) if amount > had else None
