"""Taking Requirements apart: which clause fails, and what is on offer instead."""

import difflib
import re
from collections.abc import Sequence

from minicondor.analysis.results import Clause, Verdict
from minicondor.classad import ClassAd, ExprTree, Value, World

_COMPARISON = re.compile(
    r"(?:TARGET\.)?(\w+) (?:[<>]=?|==|=\?=|is) (\"[^\"]*\"|-?[\d.]+(?:E\S+)?)", re.I
)
_MAX_VALUES = 5
_MAX_VALUE_LENGTH = 200


def conjuncts(ad: ClassAd, name: str) -> list[ExprTree]:
    """The attribute's clauses. One that merely names another of the ad's is taken apart in turn."""
    found, opened = [], {name.lower()}
    pending = ad.lookup(name).conjuncts()[::-1] if name in ad else [ExprTree("undefined")]
    while pending:
        alias = repr(clause := pending.pop()).lower()
        if alias not in opened and isinstance(ad.get(alias), ExprTree):
            opened.add(alias)
            pending += reversed(ad.lookup(alias).conjuncts())
        else:
            found.append(clause)
    return found


def evaluate_clauses(job: ClassAd, slot: ClassAd, world: World) -> list[Verdict]:
    return [
        verdict(clause, mine, other, world, is_jobs=mine is job)
        for mine, other in ((job, slot), (slot, job))
        for clause in conjuncts(mine, "Requirements")
    ]


def verdict(
    clause: ExprTree, mine: ClassAd, other: ClassAd, world: World, *, is_jobs: bool
) -> Verdict:
    names = [*mine.internalRefs(clause), *mine.externalRefs(clause)]
    reads = {name: _shown(ExprTree(name), mine, other, world) for name in filter(_is_plain, names)}
    holds = clause.holds(mine, other, world=world)
    return Verdict(is_jobs, repr(clause), holds, _shown(clause, mine, other, world), reads)


def count_matches(
    job: ClassAd, slots: Sequence[ClassAd], world: World
) -> tuple[list[Clause], list[ClassAd]]:
    """Each clause's count, and the slots that pass them all."""
    counted, left = [], list(slots)
    for clause in conjuncts(job, "Requirements"):
        passing = {id(slot) for slot in slots if clause.holds(job, slot, world=world)}
        before, left = left, [slot for slot in left if id(slot) in passing]
        flat = job.flatten(clause, world=world)
        text = repr(flat if isinstance(flat, ExprTree) else clause)
        counted.append(Clause(text, len(passing), len(left)))
        if slots and (not passing or (before and not left)):
            counted[-1].on_offer = _on_offer(job, clause, text, before if passing else slots, world)
    return counted, left


def _on_offer(
    job: ClassAd, clause: ExprTree, text: str, slots: Sequence[ClassAd], world: World
) -> str:
    found = _COMPARISON.fullmatch(text)
    outside = (re.sub(r"(?i)^target\.", "", name) for name in job.externalRefs(clause))
    remarks = []
    for name in [found[1]] if found else filter(str.isidentifier, outside):
        values = [slot.eval(name, job, world=world) for slot in slots if name in slot]
        wanted = ExprTree(found[2]).eval() if found else None
        remarks.append(_nearest(name, wanted, values) if values else _missing(name, slots))
    return "; ".join(remarks) or "it does not depend on the slot"


def _nearest(name: str, wanted: object, values: list[object]) -> str:
    numbers = [v for v in values if isinstance(v, int | float) and type(v) in (int, float)]
    if numbers and isinstance(wanted, int | float):
        return f"the nearest {name} on offer is {min(numbers, key=lambda n: abs(n - wanted))}"
    shown = sorted({_text(value) for value in values})
    if isinstance(wanted, str) and len(shown) > 1:
        shown = difflib.get_close_matches(_text(wanted), shown, len(shown), cutoff=0)
    more = ", ..." if len(shown) > _MAX_VALUES else ""
    return f"on offer is {name} = {', '.join(shown[:_MAX_VALUES])}{more}"


def _missing(name: str, slots: Sequence[ClassAd]) -> str:
    if name.lower() == "gpus":  # one letter from Cpus, but no typo
        return "none has a GPU"
    known = {each.lower(): each for slot in slots[:100] for each in slot}
    near = difflib.get_close_matches(name.lower(), known, 1, cutoff=0.7)
    return f"none has the attribute {name}" + (f" (did you mean {known[near[0]]}?)" if near else "")


def _is_plain(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def _shown(expression: ExprTree, mine: ClassAd, other: ClassAd, world: World) -> str:
    return _text(expression.eval(mine, other, world=world))


def _text(value: object) -> str:
    if isinstance(value, Value):
        return value.name.lower()
    return repr(ClassAd({"x": value}).lookup("x"))[:_MAX_VALUE_LENGTH]
