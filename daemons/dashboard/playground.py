"""The ClassAd playground: two ads as text, and each clause's verdict on them."""

from dataclasses import dataclass, field

from minicondor.analysis.clauses import evaluate_clauses
from minicondor.analysis.pool_ads import PoolAds
from minicondor.analysis.results import Verdict
from minicondor.classad import ClassAd, ClassAdException, parseOne
from minicondor.classad.values import REAL_WORLD
from minicondor.errors import MinicondorError
from minicondor.htcondor.job_records import JobRecords
from minicondor.model.jobs import JobId
from minicondor.wire.collector import AdType

from .jobs import attributes
from .pool_client import PoolClient

_MATCH_ATTRIBUTES = ["Requirements", "Rank"]


@dataclass
class Pair:
    job: str
    slot: str


@dataclass
class MatchResult:
    errors: dict[str, str] = field(default_factory=dict)
    """What is wrong with the text of `job`, or of `slot`."""
    matches: bool = False
    verdicts: list[Verdict] = field(default_factory=list)
    ranks: dict[str, float] = field(default_factory=dict)


def evaluate_match(pair: Pair) -> MatchResult:
    ads, errors = [], {}
    for side, text in (("job", pair.job), ("slot", pair.slot)):
        try:
            ads.append(parseOne(text))
        except ClassAdException as error:
            errors[side] = str(error)
    if errors:
        return MatchResult(errors)
    job, slot = ads
    ranks = {"job": job.real("Rank", 0, target=slot), "slot": slot.real("Rank", 0, target=job)}
    return MatchResult({}, job.symmetricMatch(slot), evaluate_clauses(job, slot, REAL_WORLD), ranks)


def pair(client: PoolClient, id: JobId) -> Pair:
    """A real job and the slot that comes nearest to suiting it, cut down to what matching reads."""
    job = JobRecords(client.schedd.peer).ad(id)
    slots = [slot.empty for slot in PoolAds(client.ads(AdType.SLOT)).slots()]
    if not slots:
        raise MinicondorError("the pool has no slot to try this job on")
    slot = min(
        slots[:200], key=lambda s: sum(not v.holds for v in evaluate_clauses(job, s, REAL_WORLD))
    )
    names = {*job.references(_MATCH_ATTRIBUTES), *slot.references(_MATCH_ATTRIBUTES), "name"}
    names |= job.references(names) | slot.references(names)
    return Pair(*(_text(ad.project([*_MATCH_ATTRIBUTES, *names])) for ad in (job, slot)))


def _text(ad: ClassAd) -> str:
    rows = sorted(attributes(ad), key=lambda row: row[0] not in _MATCH_ATTRIBUTES)
    return "".join(f"{name} = {value}\n" for name, value in rows)
