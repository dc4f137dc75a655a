"""An epoch is one run of a job. Its record is the job's ad as that run left it."""

from collections.abc import Container, Iterable, Iterator

from minicondor.classad import ClassAd
from minicondor.errors import MinicondorError
from minicondor.model.jobs import JobId

EPOCH = "EPOCH"
TYPES = "INPUT", "OUTPUT", EPOCH
_IDENTITY = "ClusterId", "ProcId", "Owner", "RunInstanceID", "NumShadowStarts", "EpochWriteDate"
EPOCH_FILES = "job.runs.*.ads"


def epoch_ad(job: ClassAd, ended: float) -> ClassAd:
    ad = job.copy()
    ad.update(EpochAdType=EPOCH, EpochWriteDate=int(ended))
    ad["RunInstanceID"] = job.integer("NumShadowStarts", 1) - 1
    if host := job.text("LastRemoteHost"):
        ad["RemoteHost"] = host
    return ad


def types_named(names: Iterable[str]) -> set[str]:
    """With none named, EPOCH. TRANSFER stands for three."""
    types = {name.strip().upper() for name in names}
    return types | {"INPUT", "OUTPUT", "CHECKPOINT"} if "TRANSFER" in types else types or {EPOCH}


def records_by_type(runs: Iterable[ClassAd], types: set[str], *, forwards: bool) -> list[ClassAd]:
    """A schedd keeps one ad for each run, of which the transfers' records are parts."""
    if not types & {*TYPES, "ALL"}:
        raise MinicondorError(f"a schedd keeps only records of the types {', '.join(TYPES)}")
    parts = (list(records_of(ad, TYPES if "ALL" in types else types)) for ad in runs)
    return [ad for records in parts for ad in records[:: 1 if forwards else -1]]


def records_of(epoch: ClassAd, types: Container[str]) -> Iterator[ClassAd]:
    """The run's records of these types, oldest first. Those of transfers are parts of its ad."""
    for number, way in enumerate(("Input", "Output"), 1):
        if way.upper() in types and f"JobCurrentStartTransfer{way}Date" in epoch:
            own = (
                name
                for name in epoch
                if name.startswith(f"{way}Plugin") or f"Transfer{way}" in name
            )
            ad = epoch.project([*_IDENTITY, *own])
            ad.update(EpochAdType=way.upper(), TransferClass=number)
            yield ad
    if EPOCH in types:
        yield epoch


def epoch_file_name(job: JobId) -> str:
    return EPOCH_FILES.replace("*", str(job))


def history_record(ad: ClassAd) -> str:
    """As in HTCondor's history files: the ad, and then a line of stars that says what it is."""
    names = ("ClusterId", "ProcId", "RunInstanceID", "Owner", "CompletionDate")
    facts = [f"{name}={ad.lookup(name)}" for name in names if name in ad]
    return ad.printOld() + " ".join(filter(None, ["***", ad.text("EpochAdType"), *facts])) + "\n"
