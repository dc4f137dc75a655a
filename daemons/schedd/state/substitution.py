"""`$$(Name)`, `$$(Name:default)` and `$$([expression])`: job text filled in from the slot."""

import re

from minicondor.classad import ClassAd, ClassAdException, ExprTree, Value, World
from minicondor.classad.wire import strings_holding
from minicondor.errors import MinicondorError
from minicondor.wire.runs import SCRATCH_REFERENCE

from .parallel_procs import fill_in_node, proc_of_node
from .queue_state import QueueState
from .records import Claim, Run

_REFERENCE = re.compile(r"\$\$\((?:\[(.*?)\]|([\w.]+)(?::([^)]*))?)\)", re.DOTALL)
_NEVER_FILLED_IN = ("HoldReason", "LastHoldReason", "RemoveReason", "ReleaseReason", "QueueValues")


class Unmatched(MinicondorError):
    pass


def substitute(job: ClassAd, slot: ClassAd, world: World) -> tuple[ClassAd, dict[str, str]]:
    """The ad that the starter gets, and the `MATCH_` attributes that record what was used."""
    recorded: dict[str, str] = {}

    def fill(reference: re.Match[str]) -> str:
        expression, name, default = reference.groups()
        if name and name.upper() == "DOLLARDOLLAR":
            return "$$"
        if name and name.lower() == "condorscratchdir":
            return SCRATCH_REFERENCE  # only the starter knows it
        try:
            value = ExprTree(expression or f"TARGET.{name}").eval(job, slot, world=world)
        except ClassAdException:
            value = Value.Error
        if isinstance(value, Value) and default is None:
            where = slot.text("Name", "the slot")
            raise Unmatched(
                f"Cannot expand {reference[0]}: it has no value on {where}. "
                "Require it, or give a default as in $$(Name:default)"
            )
        text = default if isinstance(value, Value) else _as_text(value)
        if name and name.isidentifier():
            recorded[f"MATCH_{name}"] = text
        return text

    filled = job.copy()
    for name, text in strings_holding(job, "$$("):
        if name not in _NEVER_FILLED_IN and not name.startswith("MATCH_"):
            filled[name] = recorded[f"MATCH_EXP_{name}"] = _REFERENCE.sub(fill, text)
    filled.update(recorded)
    return filled, recorded


def ad_for_starter(state: QueueState, claim: Claim, run: Run) -> ClassAd:
    ad = ClassAd()
    if job := state.job(run.id.job):
        proc = proc_of_node(job, run.parallel, claim.node) if run.parallel else job
        try:
            ad = substitute(proc.ad, claim.info.slot, state.world)[0]
        except Unmatched:  # edited since the run began
            ad = proc.ad.copy()
        if run.parallel:
            fill_in_node(ad, job, run.parallel, claim.node)
    ad["JobLeaseDuration"] = int(run.lease)
    if not claim.info.startd:
        ad["ShouldTransferFiles"] = "NO"
    return ad


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else ClassAd({"x": value}).printOld()[4:-1]
