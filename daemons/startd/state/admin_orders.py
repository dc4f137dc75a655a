"""What administrators have ordered for this host: a drain, going offline, and reservations."""

import math
from collections.abc import Iterator

import msgspec

from minicondor.classad import ClassAd, ExprTree
from minicondor.model.reservations import admission_test, is_reserved_for, time_allowed
from minicondor.wire.admin_commands import DaemonOffSpawnArgs, Drain, Pace, Reserve, Signature

from .policy import EvictionRequest, JobOnSlot


class AdminOrders(msgspec.Struct, frozen=True):
    drain: tuple[Drain, Signature] | None = None
    reservations: list[tuple[Reserve, Signature]] = []
    off_command: DaemonOffSpawnArgs | None = msgspec.field(default=None, name="leave")
    """Not stored here: the master tells each new startd."""

    @property
    def is_draining(self) -> bool:
        return bool(self.drain or self.off_command)

    def evictions(self, running: JobOnSlot, began: float, now: float) -> Iterator[EvictionRequest]:
        if self.off_command:
            off = self.off_command.order
            yield EvictionRequest(_because("the host is being turned off", off.reason), off.pace)
        if self.drain:
            drain = self.drain[0]
            yield EvictionRequest(_because("the host is being drained", drain.reason), drain.pace)
        for reservation, soft_kill in self._soft_kill_times(running, began):
            if soft_kill <= now < reservation.end:
                pace = Pace.QUICK if now < reservation.start else Pace.FAST
                yield EvictionRequest(_because("the host is reserved", reservation.reason), pace)

    def next_eviction(self, running: JobOnSlot, began: float, now: float) -> float:
        times = (
            t for each, soft in self._soft_kill_times(running, began) for t in (soft, each.start)
        )
        return min((time for time in times if time > now), default=math.inf)

    def _soft_kill_times(self, running: JobOnSlot, began: float) -> Iterator[tuple[Reserve, float]]:
        """A job that should end before the reservation starts gets no early soft kill."""
        for reservation, _ in self.reservations:
            if not is_reserved_for(reservation.users, running.job):
                in_time = began + time_allowed(running.job, math.inf) <= reservation.start
                yield reservation, reservation.start - (0 if in_time else running.vacate_time)

    def attributes(self) -> dict[str, object]:
        attributes: dict[str, object] = {}
        if self.drain:
            attributes |= {
                "Draining": True,
                "LastDrainStartTime": int(self.drain[1].time),
                **_reason_attributes("Drain", self.drain[0].reason, self.drain[1]),
            }
        if off := self.off_command:
            attributes["Offline"] = True
            attributes |= _reason_attributes("Offline", off.order.reason, off.signature)
        if self.reservations:
            attributes["Reservations"] = [_describe(*each) for each in self.reservations]
            tests = (admission_test(r.start, r.end, r.users) for r, _ in self.reservations)
            attributes["ReservationsAllow"] = ExprTree(" && ".join(tests))
        return attributes


def _because(what: str, reason: str) -> str:
    return f"{what}: {reason}" if reason else what


def _reason_attributes(prefix: str, reason: str, signature: Signature) -> dict[str, object]:
    return {
        f"{prefix}Reason": reason or "by command",
        f"{prefix}Author": signature.author,
        f"{prefix}Time": int(signature.time),
    }


def _describe(reservation: Reserve, signature: Signature) -> ClassAd:
    ad = ClassAd({"Id": reservation.id, "StartTime": reservation.start, "EndTime": reservation.end})
    ad.update(Users=",".join(reservation.users), Reason=reservation.reason, Author=signature.author)
    return ad
