"""An administrator's orders to a host. Each is carried out by replacing some of its daemons."""

from collections.abc import Callable, Mapping

import trio

from minicondor.config import Config
from minicondor.config.knobs import negotiation, slots
from minicondor.config.table import find_knob
from minicondor.config.validation import check_knobs
from minicondor.wire.admin_commands import (
    DaemonOffSpawnArgs,
    Obey,
    Obeyed,
    Reconfigure,
    Restart,
    Signature,
    TurnOff,
    TurnOn,
)
from minicondor.wire.message import Cause, Refused

from ..host.interface import Host
from .supervisor import Supervisor

ConfigChecks = Mapping[str, Callable[[Config], None]]
TIME_TO_ANSWER = 0.3
"""The answer to an order goes through the collector, which is therefore replaced after it."""
_NEED_A_NEW_MASTER = ("DAEMON_LIST", "COLLECTOR_HOST", "NETWORK_INTERFACE", "FULL_HOSTNAME")
_FOLDERS = ("SPOOL", "LOG", "EXECUTE")


class AdminCommands:
    def __init__(
        self, host: Host, wards: Supervisor, checks: ConfigChecks, tasks: trio.Nursery
    ) -> None:
        self._host = host
        self._wards = wards
        self._checks = checks
        self._tasks = tasks

    async def obey(self, request: Obey) -> Obeyed:
        wards = self._wards
        match request.order:
            case TurnOff() as order:
                return await self._turn_off(order, request.signature)
            case TurnOn(daemons):
                names = [name for name in self._known(daemons) or wards.names if wards.is_off(name)]
                for name in names:
                    wards.set_order(name, None)
                await self._replace(names)
                return Obeyed(_report("turned on", names), started=names)
            case Restart(daemons):
                warnings = self._reread()
                names = [
                    name for name in self._known(daemons) or wards.names if not wards.is_off(name)
                ]
                await self._replace(names)
                return Obeyed(_report("restarted", names), warnings, started=names)
            case Reconfigure():
                before, warnings = wards.config, self._reread()
                names = [name for name in wards.names if not wards.is_off(name)]
                names = [name for name in names if _concerns(name, before, wards.config)]
                await self._replace(names)
                return Obeyed("reconfigured", warnings, started=names)
        raise Refused(Cause.INVALID, "this is not an order for a master")

    async def _turn_off(self, order: TurnOff, signature: Signature) -> Obeyed:
        names = self._known(order.daemons or ["startd"])
        if "collector" in names:
            text = "`mc_on` could not reach a pool with no collector; use `minicondor down` there"
            raise Refused(Cause.INVALID, text)
        for name in names:
            self._wards.set_order(name, DaemonOffSpawnArgs(order, signature))
        await self._replace(names)
        still_listed = [name for name in names if name == "startd"]
        return Obeyed(_report(f"turning off ({order.pace})", names), started=still_listed)

    def _known(self, names: list[str]) -> list[str]:
        if unknown := [name for name in names if name not in self._wards.names]:
            runs = " ".join(f"-{name}" for name in self._wards.names)
            raise Refused(Cause.NOT_FOUND, f"it runs no {unknown[0]}; choose from {runs}")
        return names

    def _reread(self) -> list[str]:
        """A configuration with a mistake in it changes nothing."""
        old, new = self._wards.config, self._host.processes.reread_config()
        warnings = check_knobs(new)
        for knob in _NEED_A_NEW_MASTER + _FOLDERS:
            if old.text(knob) != new.text(knob):
                raise new.error(knob, f"a change of {knob} needs `minicondor restart` on that host")
        for name in self._wards.names:
            if check := self._checks.get(name):
                check(new.for_subsystem(name))
        self._wards.config = new
        return warnings

    async def _replace(self, names: list[str]) -> None:
        """The work goes on even if whoever asked for it stops waiting."""
        done = trio.Event()

        async def replace_all() -> None:
            async with trio.open_nursery() as nursery:
                for name in (name for name in names if name != "collector"):
                    nursery.start_soon(self._wards.replace, name)
            done.set()
            if "collector" in names:
                await trio.sleep(TIME_TO_ANSWER)
                await self._wards.replace("collector")

        self._tasks.start_soon(replace_all)
        await done.wait()


def _report(what_happened: str, names: list[str]) -> str:
    return f"{what_happened}: {', '.join(names) or 'nothing'}"


def _concerns(daemon: str, old: Config, new: Config) -> bool:
    """A new schedd or collector interrupts tools, so these are spared if they can be."""
    if daemon in ("startd", "negotiator"):
        return True
    old, new = old.for_subsystem(daemon), new.for_subsystem(daemon)
    for name in {*old.names(), *new.names()}:
        knob = find_knob(name)
        is_read = knob and knob not in (*slots.KNOBS, *negotiation.KNOBS)
        if is_read and _meaning(old, name) != _meaning(new, name):
            return True
    return False


def _meaning(config: Config, name: str) -> object:
    definition = config.definition(name)
    return config.get(name), definition and definition.value
