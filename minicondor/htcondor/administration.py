"""Startd, Negotiator, RemoteParam and `send_command`: orders that the collector forwards."""

from collections.abc import Iterator, Mapping, MutableMapping
from enum import IntEnum
from typing import Any

from minicondor.classad import ClassAd, ExprTree
from minicondor.config import load_config
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import AdType, Collector
from minicondor.htcondor.selection import text_of
from minicondor.wire import admin_commands as orders
from minicondor.wire.admin_commands import AdjustAccount, Administer, Obeyed, Order, Pace
from minicondor.wire.collector import DAEMONS_BY_AD_TYPE

Location = Mapping[str, Any]


class DrainType(IntEnum):
    Graceful = 0
    Quick = 10
    Fast = 20


class CompletionType(IntEnum):
    Nothing = 0
    Resume = 1
    Exit = 2
    Restart = 3
    Reconfig = 4


class DaemonCommand(IntEnum):
    Restart = 453
    DaemonOff = 467
    DaemonOffFast = 468
    DaemonsOn = 483
    Reconfig = 60004
    OffGraceful = 60005
    OffFast = 60006
    OffPeaceful = 60015


DrainTypes = DrainType
DaemonCommands = DaemonCommand

_OFF = {
    DaemonCommand.DaemonOff: Pace.GRACEFUL,
    DaemonCommand.OffGraceful: Pace.GRACEFUL,
    DaemonCommand.DaemonOffFast: Pace.FAST,
    DaemonCommand.OffFast: Pace.FAST,
    DaemonCommand.OffPeaceful: Pace.PEACEFUL,
}


def _send(location: Location | None, order: Order) -> Obeyed:
    if location is None:
        host = None if isinstance(order, AdjustAccount) else load_config().text("FULL_HOSTNAME")
    elif not (host := location.get("Machine") or location.get("Name")):
        raise MinicondorError("this ad names no host; get one from Collector.locate")
    return Collector().peer.call(Administer(host, order))


def _daemon_of(location: Location) -> str:
    if daemon := DAEMONS_BY_AD_TYPE.get(location.get("MyType", "")):
        return daemon
    raise MinicondorError("this ad is not a daemon's; get one from Collector.locate")


def send_command(ad: Location, dc: DaemonCommand, target: str | None = None) -> None:
    """`target` names the daemon, for a command to its master."""
    daemon = (target or _daemon_of(ad)).lower()
    daemons = [] if daemon == "master" else [daemon]
    if dc in _OFF and not daemons:
        raise MinicondorError("only `minicondor down` stops a master; name a daemon as the target")
    choices: dict[DaemonCommand, Order] = {
        DaemonCommand.Reconfig: orders.Reconfigure(),
        DaemonCommand.Restart: orders.Restart(daemons),
        DaemonCommand.DaemonsOn: orders.TurnOn(daemons),
    }
    _send(ad, orders.TurnOff(daemons, _OFF[dc]) if dc in _OFF else choices[DaemonCommand(dc)])


class Startd:
    """The startd that `location` describes, or this host's."""

    def __init__(self, location: Location | None = None) -> None:
        self._location = location

    def drainJobs(
        self,
        drain_type: DrainType = DrainType.Graceful,
        on_completion: CompletionType = CompletionType.Nothing,
        check_expr: str | ExprTree | None = None,
        start_expr: str | ExprTree | None = None,
        reason: str | None = None,
    ) -> None:
        pace = Pace[DrainType(drain_type).name.upper()]
        resume = CompletionType(on_completion) is CompletionType.Resume
        after = orders.AFTER_DRAIN_BY_NUMBER.get(on_completion)
        tests = text_of(check_expr), text_of(start_expr)
        _send(self._location, orders.Drain(pace, reason or "", resume, *tests, after))

    def cancelDrainJobs(self, request_id: str | None = None) -> None:
        """A host has one drain at most, so there are no ids to tell apart."""
        _send(self._location, orders.CancelDrain())


class Negotiator:
    """The accounts of fair share."""

    def __init__(self, location: Location | None = None) -> None:
        self._location = location

    def getPriorities(self) -> list[ClassAd]:
        return Collector().query(AdType.Accounting)

    def setFactor(self, user: str, factor: float) -> None:
        _send(self._location, AdjustAccount(user, factor=factor))

    def setPriority(self, user: str, priority: float) -> None:
        _send(self._location, AdjustAccount(user, priority=priority))

    def setCeiling(self, user: str, ceiling: int) -> None:
        _send(self._location, AdjustAccount(user, ceiling=ceiling))

    def resetUsage(self, user: str) -> None:
        _send(self._location, AdjustAccount(user, reset_usage=True))

    def resetAllUsage(self) -> None:
        _send(self._location, AdjustAccount(None, reset_usage=True))

    def deleteUser(self, user: str) -> None:
        _send(self._location, AdjustAccount(user, delete=True))


class RemoteParam(MutableMapping[str, str]):
    """A running daemon's configuration, for administrators. A change is `mc_config_val -rset`."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self.refresh()

    def refresh(self) -> None:
        self._knobs = _send(self._location, orders.ReadKnobs(_daemon_of(self._location))).knobs

    def __getitem__(self, name: str) -> str:
        return self._knobs[name.upper()]

    def __setitem__(self, name: str, value: str) -> None:
        _send(self._location, orders.SetKnobs(_daemon_of(self._location), {name: value}))
        self._knobs[name.upper()] = value

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self[name] = ""  # an empty knob is not set
        del self._knobs[name.upper()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._knobs)

    def __len__(self) -> int:
        return len(self._knobs)
