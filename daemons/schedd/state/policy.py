"""Job policy: which event a job's own expressions, or the pool's, call for. Nothing here acts."""

from typing import NamedTuple

from minicondor.classad import ClassAd, Value, World
from minicondor.config import Config
from minicondor.model.jobs import HoldCode, VacateCode

from . import events
from .records import COMPLETED, HELD, REMOVED, Job


class Trigger(NamedTuple):
    """Why a policy applies."""

    reason: str
    code: int
    subcode: int = 0


_KNOBS = {
    "PeriodicHold": "SYSTEM_PERIODIC_HOLD",
    "PeriodicRelease": "SYSTEM_PERIODIC_RELEASE",
    "PeriodicRemove": "SYSTEM_PERIODIC_REMOVE",
    "PeriodicVacate": "SYSTEM_PERIODIC_VACATE",
    "OnExitHold": "SYSTEM_ON_EXIT_HOLD",
    "OnExitRemove": "SYSTEM_ON_EXIT_REMOVE",
}
"""Each policy attribute, and the knob that does the same for every job."""

_EXECUTING_SINCE = "JobCurrentStartExecutingDate"
_DURATIONS = (
    ("AllowedJobDuration", "JobCurrentStartDate", "job", HoldCode.JOB_DURATION_EXCEEDED),
    ("AllowedExecuteDuration", _EXECUTING_SINCE, "execute", HoldCode.JOB_EXECUTE_EXCEEDED),
)


class Policy:
    def __init__(self, config: Config, world: World) -> None:
        self._world = world
        self._max_releases = config.integer("SYSTEM_MAX_RELEASES")
        named = {
            name: [knob, *(f"{knob}_{tag}" for tag in config.words(f"{knob}_NAMES"))]
            for name, knob in _KNOBS.items()
        }
        self._knobs = {name: list(filter(config.get, knobs)) for name, knobs in named.items()}
        self._system = {
            knob + suffix: expression
            for knobs in self._knobs.values()
            for knob in knobs
            for suffix in ("", "_REASON", "_SUBCODE")
            if (expression := config.expression(knob + suffix)) is not None
        }

    def may_release(self, job: Job) -> bool:
        return not 0 <= self._max_releases < job.ad.integer("NumHolds", 0)

    def periodic(self, job: Job) -> events.JobEvent | None:
        ad, active = job.ad, job.is_active
        if job.status is REMOVED:
            return None
        if job.status is HELD:
            # What a person held, only a person releases.
            by_person = ad.integer("HoldReasonCode") == HoldCode.USER_REQUEST
            may_release = not by_person and self.may_release(job)
            if may_release and (why := self._test(ad, "PeriodicRelease")):
                return events.Release(job.id, why.reason)
        elif job.status is not COMPLETED and (
            why := (active and self._overdue(ad)) or self._test(ad, "PeriodicHold")
        ):
            return events.Hold(job.id, *why, by_policy=active)
        if why := self._test(ad, "PeriodicRemove"):
            return events.Remove(job.id, why.reason, by_policy=active)
        if active and (why := self._test(ad, "PeriodicVacate")):
            if why.code == HoldCode.JOB_POLICY:
                return events.Vacate(job.id, code=VacateCode.JOB_POLICY_VACATE)
            return events.Vacate(job.id, code=VacateCode.SYSTEM_POLICY_VACATE)
        return None

    def on_exit(self, job: Job) -> events.JobEvent:
        if why := self._test(job.ad, "PeriodicHold"):
            return events.Hold(job.id, *why)
        if why := self._test(job.ad, "PeriodicRemove"):
            return events.Remove(job.id, why.reason)
        if why := self._test(job.ad, "OnExitHold"):
            return events.Hold(job.id, *why)
        if why := self._test(job.ad, "OnExitRemove", when=False):
            return events.Requeue(job.id, why.reason)
        return events.Complete(job.id)

    def _test(self, ad: ClassAd, name: str, when: bool = True) -> Trigger | None:
        """An expression that is undefined does nothing."""
        world, outcome = self._world, "TRUE" if when else "FALSE"
        if ad.boolean(name, world=world) is when:
            text = f"The job attribute {name} expression '{ad.lookup(name)}' evaluated to {outcome}"
            reason = ad.text(f"{name}Reason", world=world) or text
            subcode = ad.integer(f"{name}SubCode", 0, world=world)
            return Trigger(reason, HoldCode.JOB_POLICY, subcode)
        for knob in self._knobs[name]:
            value = self._system_value(knob, ad)
            if not isinstance(value, int | float) or bool(value) is not when:
                continue
            rule = self._system[knob]
            text = f"The system macro {knob} expression '{rule}' evaluated to {outcome}"
            given, number = (self._system_value(knob + s, ad) for s in ("_REASON", "_SUBCODE"))
            reason = given if given and isinstance(given, str) else text
            return Trigger(reason, HoldCode.SYSTEM_POLICY, number if isinstance(number, int) else 0)
        return None

    def _system_value(self, knob: str, ad: ClassAd) -> object:
        value = self._system[knob].eval(ad, world=self._world) if knob in self._system else None
        return None if isinstance(value, Value) else value

    def deadline(self, ad: ClassAd) -> tuple[int, Trigger] | None:
        """When a running job first passes one of its allowed durations."""
        found = []
        for limit_name, start_name, word, code in _DURATIONS:
            if limit_name not in ad or (word == "execute" and ad.boolean("TransferringOutput")):
                continue
            limit, start = ad.integer(limit_name, world=self._world), ad.integer(start_name)
            if limit is not None and start:
                why = Trigger(f"The job exceeded allowed {word} duration of {limit} seconds", code)
                found.append((start + limit + 1, why))  # the start is rounded down
        return min(found, default=None)

    def _overdue(self, ad: ClassAd) -> Trigger | None:
        deadline = self.deadline(ad)
        return deadline[1] if deadline and self._world.now() >= deadline[0] else None
