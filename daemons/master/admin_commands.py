"""`mc_on`, `mc_off`, `mc_restart` and `mc_reconfig`. Each restarts some of the host's daemons."""

import trio

from minicondor.config import Config
from minicondor.config.knobs import negotiation, slots
from minicondor.config.table import find_knob
from minicondor.wire.admin_commands import (
    DaemonOffSpawnArgs,
    Obey,
    Obeyed,
    ReadKnobs,
    Reconfigure,
    Restart,
    SetKnobs,
    Signature,
    TurnOff,
    TurnOn,
)
from minicondor.wire.message import Cause, Refused

from .configuration import Configuration
from .supervisor import Supervisor

COLLECTOR_RESTART_DELAY = 0.3
"""The answer to an order goes through the collector, which is therefore restarted after it."""


class AdminCommands:
    def __init__(
        self, supervisor: Supervisor, configuration: Configuration, tasks: trio.Nursery
    ) -> None:
        self._supervisor = supervisor
        self._configuration = configuration
        self._tasks = tasks

    async def obey(self, request: Obey) -> Obeyed:
        supervisor, configuration = self._supervisor, self._configuration
        match request.order:
            case TurnOff() as order:
                return await self._turn_off(order, request.signature)
            case ReadKnobs(daemon):
                config = configuration.current.for_subsystem(daemon)
                names = [name.upper() for name in config.names()]
                names += [name.removeprefix(f"{config.subsystem}.") for name in names]
                values = {name: config.text(name) for name in names}
                return Obeyed("read", knobs={name: text for name, text in values.items() if text})
            case SetKnobs() as order:
                self._known([] if order.daemon == "master" else [order.daemon])
                warnings = configuration.set_knobs(order)
                text = _report(f"changed for the {order.daemon}", list(order.values))
                return Obeyed(f"{text}; `mc_reconfig` puts that into effect", warnings)
            case TurnOn(daemons):
                names = list(filter(supervisor.is_off, self._known(daemons)))
                for name in names:
                    supervisor.set_off_command(name, None)
                text, warnings = _report("turned on", names), []
            case Restart(daemons):
                warnings = configuration.reread(restarting=self._known(daemons))
                names = [name for name in self._known(daemons) if not supervisor.is_off(name)]
                text = _report("restarted", names)
            case Reconfigure():
                text, warnings = "reconfigured", configuration.reread()
                old, new = supervisor.started_with, configuration.current
                names = [name for name in supervisor.names if not supervisor.is_off(name)]
                names = [name for name in names if _needs_restart(name, old[name], new)]
            case _:
                raise Refused(Cause.INVALID, "this is not an order for a master")
        await self._restart(names)
        return Obeyed(text, warnings, started=names)

    async def _turn_off(self, order: TurnOff, signature: Signature) -> Obeyed:
        names = self._known(order.daemons or ["startd"])
        if "collector" in names:
            text = "`mc_on` could not reach a pool with no collector; use `minicondor down` there"
            raise Refused(Cause.INVALID, text)
        for name in names:
            self._supervisor.set_off_command(name, DaemonOffSpawnArgs(order, signature))
        await self._restart(names)
        still_listed = [name for name in names if name == "startd"]
        return Obeyed(_report(f"turning off ({order.pace})", names), started=still_listed)

    def _known(self, names: list[str]) -> list[str]:
        if unknown := [name for name in names if name not in self._supervisor.names]:
            runs = " ".join(f"-{name}" for name in self._supervisor.names)
            raise Refused(Cause.NOT_FOUND, f"it runs no {unknown[0]}; choose from {runs}")
        return names or self._supervisor.names

    async def _restart(self, names: list[str]) -> None:
        """The work goes on even if whoever asked for it stops waiting."""
        done = trio.Event()

        async def restart_all() -> None:
            async with trio.open_nursery() as nursery:
                for name in (name for name in names if name != "collector"):
                    nursery.start_soon(self._supervisor.restart, name)
            done.set()
            if "collector" in names:
                await trio.sleep(COLLECTOR_RESTART_DELAY)
                await self._supervisor.restart("collector")

        self._tasks.start_soon(restart_all)
        await done.wait()


def _report(what_happened: str, names: list[str]) -> str:
    return f"{what_happened}: {', '.join(names) or 'nothing'}"


def _needs_restart(daemon: str, old: Config, new: Config) -> bool:
    """Restarting a schedd or collector interrupts tools, so it needs a knob of theirs to change."""
    if daemon in ("startd", "negotiator"):
        return True
    old, new = old.for_subsystem(daemon), new.for_subsystem(daemon)
    for name in {*old.names(), *new.names()}:
        knob = find_knob(name)
        is_read = knob and knob not in (*slots.KNOBS, *negotiation.KNOBS)
        if is_read and _knob_value(old, name) != _knob_value(new, name):
            return True
    return False


def _knob_value(config: Config, name: str) -> object:
    definition = config.definition(name)
    return config.get(name), definition and definition.value
