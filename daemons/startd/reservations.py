"""What administrators have ordered for this host: a drain, going offline, and reservations."""

import math
from collections.abc import Iterator

import msgspec

from minicondor.classad import ClassAd, ExprTree
from minicondor.model.reservations import admission_test, is_reserved_for, time_allowed
from minicondor.wire.admin_commands import DaemonOffSpawnArgs, Drain, Pace, Reserve, Signature

from .policy import EvictionRequest, JobOnSlot


class Reservations(msgspec.Struct, frozen=True):
    drain: tuple[Drain, Signature] | None = None
    reservations: list[tuple[Reserve, Signature]] = []
    leave: DaemonOffSpawnArgs | None = None
    """Not stored here: the master tells each new startd."""

    @property
    def is_draining(self) -> bool:
        return bool(self.drain or self.leave)

    def pressures(self, tenancy: JobOnSlot, began: float, now: float) -> Iterator[EvictionRequest]:
        if self.leave:
            order = self.leave.order
            yield EvictionRequest(
                _because("the host is being turned off", order.reason), order.pace
            )
        if self.drain:
            drain = self.drain[0]
            yield EvictionRequest(_because("the host is being drained", drain.reason), drain.pace)
        for booking, soft_kill in self._evictions(tenancy, began):
            if soft_kill <= now < booking.end:
                pace = Pace.QUICK if now < booking.start else Pace.FAST
                yield EvictionRequest(_because("the host is reserved", booking.reason), pace)

    def next_pressure(self, tenancy: JobOnSlot, began: float, now: float) -> float:
        times = (t for each, soft in self._evictions(tenancy, began) for t in (soft, each.start))
        return min((time for time in times if time > now), default=math.inf)

    def _evictions(self, tenancy: JobOnSlot, began: float) -> Iterator[tuple[Reserve, float]]:
        """A job that will have ended in time is left alone until the last moment."""
        for booking, _ in self.reservations:
            if not is_reserved_for(booking.users, tenancy.job):
                in_time = began + time_allowed(tenancy.job, math.inf) <= booking.start
                yield booking, booking.start - (0 if in_time else tenancy.vacate_time)

    def attributes(self) -> dict[str, object]:
        attributes: dict[str, object] = {}
        if self.drain:
            attributes |= {
                "Draining": True,
                **_notice("Drain", self.drain[0].reason, self.drain[1]),
            }
        if self.leave:
            notice = _notice("Offline", self.leave.order.reason, self.leave.signature)
            attributes |= {"Offline": True, **notice}
        if self.reservations:
            attributes["Reservations"] = [_describe(*each) for each in self.reservations]
            tests = (admission_test(r.start, r.end, r.users) for r, _ in self.reservations)
            attributes["ReservationsAllow"] = ExprTree(" && ".join(tests))
        return attributes


def _because(what: str, reason: str) -> str:
    return f"{what}: {reason}" if reason else what


def _notice(prefix: str, reason: str, signature: Signature) -> dict[str, object]:
    return {
        f"{prefix}Reason": reason or "by command",
        f"{prefix}Author": signature.author,
        f"{prefix}Time": int(signature.time),
    }


def _describe(booking: Reserve, signature: Signature) -> ClassAd:
    ad = ClassAd({"Id": booking.id, "StartTime": booking.start, "EndTime": booking.end})
    ad.update(Users=",".join(booking.users), Reason=booking.reason, Author=signature.author)
    return ad
