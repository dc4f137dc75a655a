"""Jobs that no slot of the pool could run, however long they waited."""

from collections.abc import Iterator, Sequence

from minicondor.analysis.clauses import count_matches
from minicondor.analysis.parallel import lacking_in_pool
from minicondor.analysis.pool_ads import PoolAds
from minicondor.analysis.results import Clause, Obstacle, Reason
from minicondor.classad import ClassAd, World
from minicondor.model.jobs import SLOT_UNIVERSES, Universe
from minicondor.model.matching import too_costly_attribute
from minicondor.model.numbers import MAX_NUMBER
from minicondor.model.slots import allocate, resources_of, suitable_items
from minicondor.model.url_schemes import how_to_add
from minicondor.words import did_you_mean, split_list

_UNITS = {"memory": " MB", "disk": " KB"}
_DISK = "Disk", "TotalDisk", "TotalSlotDisk"
_METHODS = "HasFileTransferPluginMethods"


def why_unmatchable(job: ClassAd, pool: PoolAds, world: World) -> list[Reason]:
    """Nothing if some slot would do, or if the pool has no slots to judge by."""
    if job.integer("JobUniverse") not in SLOT_UNIVERSES:
        return []
    if reasons := too_expensive(job):
        return reasons
    slots = []
    for slot in pool.slots():
        if "OutOfOrderReason" in (empty := slot.empty):  # its disk may be missing or full for now
            empty = ClassAd(dict.fromkeys(_DISK, int(MAX_NUMBER))).chained_to(empty)
        if is_suitable(job, empty, world):
            if job.integer("JobUniverse") == Universe.PARALLEL:
                return lacking_in_pool(job, (each.empty for each in pool.slots()), world)
            return []
        slots.append(empty)
    return explain(job, slots, *count_matches(job, slots, world)) if slots else []


def too_expensive(job: ClassAd) -> list[Reason]:
    name = too_costly_attribute(job)
    text = f"its {name} takes too much work to evaluate; simplify the attributes that it uses"
    return [Reason(Obstacle.REQUIREMENTS, text)] if name else []


def is_suitable(job: ClassAd, slot: ClassAd, world: World) -> bool:
    has_schemes = set(_schemes(job, "WantTransferPluginMethods")) <= set(_schemes(slot, _METHODS))
    return has_schemes and slot.matches(job, world=world) and allocate(job, slot) is not None


def explain(
    job: ClassAd, slots: Sequence[ClassAd], clauses: list[Clause], passing: list[ClassAd]
) -> list[Reason]:
    """For a job that finds none of the slots suitable."""
    reasons = list(_missing_schemes(job, slots))
    too_small = dict(_too_small(job, slots))
    reasons += too_small.values()
    for clause in clauses:
        is_told = any(clause.text.lower().startswith(f"target.{name} >=") for name in too_small)
        if clause.on_offer and not is_told and not (reasons and _METHODS in clause.text):
            where = "no slot" if not clause.matched else "no slot that passes the clauses before it"
            reasons.append(
                Reason(Obstacle.REQUIREMENTS, f"{where} meets `{clause.text}`: {clause.on_offer}")
            )
    reasons = reasons or [reason for _, reason in _too_small(job, passing, " that suits it")]
    return reasons or [Reason(Obstacle.REQUIREMENTS, "no one slot has all that the job asks for")]


def _too_small(
    job: ClassAd, slots: Sequence[ClassAd], which: str = ""
) -> Iterator[tuple[str, Reason]]:
    largest: dict[str, int] = {}
    for slot in slots:
        for name, amount in resources_of(slot).items():
            if f"Require{name}" in job and f"Available{name}" in slot:
                amount = len(suitable_items(job, slot, name))
            largest[name] = max(amount, largest.get(name, 0))
    for name, amount in largest.items():
        if (asked := job.real(f"Request{name}", 0)) > amount:
            unit = _UNITS.get(name.lower(), "")
            text = f"request_{name.lower()} is {asked:.15g}{unit}, and the largest slot{which} has"
            test = f" with {job.lookup(f'Require{name}')}" if f"Require{name}" in job else ""
            yield name.lower(), Reason(Obstacle.REQUIREMENTS, f"{text} {amount}{unit}{test}")


def _missing_schemes(job: ClassAd, slots: Sequence[ClassAd]) -> Iterator[Reason]:
    known = sorted({scheme for slot in slots for scheme in _schemes(slot, _METHODS)})
    for scheme in _schemes(job, "WantTransferPluginMethods"):
        if scheme not in known:
            text = f"no slot can transfer {scheme}:// URLs (they have {', '.join(known) or 'none'})"
            hint = how_to_add(scheme) or did_you_mean(scheme, known, 0.6)
            yield Reason(Obstacle.URL_SCHEME, text + hint)


def _schemes(ad: ClassAd, name: str) -> list[str]:
    return split_list(ad.text(name, "").lower())
