"""Limits on a job's ad, so that every message that carries it, or part of it, fits in a frame."""

from minicondor.classad import ClassAd
from minicondor.wire.codec import to_json
from minicondor.wire.negotiation import MAX_CLAIM_TEXT
from minicondor.wire.runs import MAX_AD_SIZE

_COPIED_TO_CLAIMS = ("AccountingGroup", "ConcurrencyLimits")


def size_of(ad: ClassAd) -> int:
    return len(to_json(ad))


def why_too_large(job: ClassAd, size: int) -> str | None:
    if size > MAX_AD_SIZE:
        largest = max(job, key=lambda name: size_of(job.project([name])))
        return (
            f"a job's ad may hold {MAX_AD_SIZE >> 20} MiB, and this one would hold "
            f"{size / 2**20:.1f}; its largest attribute is {largest}. Put the data in a file"
        )
    for name in _COPIED_TO_CLAIMS:
        if name in job and len(job.text(name, "")) > MAX_CLAIM_TEXT:
            return f"{name} may hold at most {MAX_CLAIM_TEXT} characters"
    return None
