"""What a job's own expressions, and the pool's, say should become of it. Nothing here acts."""

from enum import Enum, auto
from typing import NamedTuple

from minicondor.classad import ClassAd, Value, World
from minicondor.config import Config
from minicondor.model.jobs import HoldCode, JobStatus


class Fate(Enum):
    HOLD = auto()
    RELEASE = auto()
    REMOVE = auto()
    VACATE = auto()
    RUN_AGAIN = auto()
    COMPLETE = auto()


class Verdict(NamedTuple):
    fate: Fate
    reason: str = ""
    code: int = 0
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

_DURATIONS = (
    ("AllowedJobDuration", "JobCurrentStartDate", "job", HoldCode.JOB_DURATION_EXCEEDED),
    (
        "AllowedExecuteDuration",
        "JobCurrentStartExecutingDate",
        "execute",
        HoldCode.JOB_EXECUTE_EXCEEDED,
    ),
)


class Policy:
    def __init__(self, config: Config, world: World) -> None:
        self._world = world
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

    def periodic(self, ad: ClassAd, status: JobStatus) -> Verdict | None:
        if status is JobStatus.HELD:
            # What a person held, only a person releases.
            by_person = ad.integer("HoldReasonCode") == HoldCode.USER_REQUEST
            verdict = None if by_person else self._test(ad, "PeriodicRelease", Fate.RELEASE)
            return verdict or self._test(ad, "PeriodicRemove", Fate.REMOVE)
        if status is JobStatus.COMPLETED:
            return self._test(ad, "PeriodicRemove", Fate.REMOVE)
        running = status is not JobStatus.IDLE
        return (
            (self._overdue(ad) if running else None)
            or self._test(ad, "PeriodicHold", Fate.HOLD)
            or self._test(ad, "PeriodicRemove", Fate.REMOVE)
            or (self._test(ad, "PeriodicVacate", Fate.VACATE) if running else None)
        )

    def on_exit(self, ad: ClassAd) -> Verdict:
        return (
            self._test(ad, "PeriodicHold", Fate.HOLD)
            or self._test(ad, "PeriodicRemove", Fate.REMOVE)
            or self._test(ad, "OnExitHold", Fate.HOLD)
            or self._test(ad, "OnExitRemove", Fate.RUN_AGAIN, when=False)
            or Verdict(Fate.COMPLETE)
        )

    def _test(self, ad: ClassAd, name: str, fate: Fate, when: bool = True) -> Verdict | None:
        """An expression that is undefined does nothing."""
        world, outcome = self._world, str(when).upper()
        if ad.boolean(name, world=world) is when:
            text = f"The job attribute {name} expression '{ad.lookup(name)}' evaluated to {outcome}"
            reason = ad.text(f"{name}Reason", world=world) or text
            subcode = ad.integer(f"{name}SubCode", 0, world=world)
            return Verdict(fate, reason, HoldCode.JOB_POLICY, subcode)
        for knob in self._knobs[name]:
            value = self._system_value(knob, ad)
            if not isinstance(value, int | float) or bool(value) is not when:
                continue
            text = (
                f"The system macro {knob} expression '{self._system[knob]}' evaluated to {outcome}"
            )
            given, number = (self._system_value(knob + s, ad) for s in ("_REASON", "_SUBCODE"))
            reason = given if given and isinstance(given, str) else text
            subcode = number if isinstance(number, int) else 0
            return Verdict(fate, reason, HoldCode.SYSTEM_POLICY, subcode)
        return None

    def _system_value(self, knob: str, ad: ClassAd) -> object:
        value = self._system[knob].eval(ad, world=self._world) if knob in self._system else None
        return None if isinstance(value, Value) else value

    def _overdue(self, ad: ClassAd) -> Verdict | None:
        for limit_name, start_name, word, code in _DURATIONS:
            limit, start = ad.integer(limit_name, world=self._world), ad.integer(start_name)
            if limit is not None and start and self._world.now() - start > limit:
                reason = f"The job exceeded allowed {word} duration of {limit} seconds"
                return Verdict(Fate.HOLD, reason, code)
        return None
