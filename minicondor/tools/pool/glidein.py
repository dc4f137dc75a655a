"""minicondor glidein: send pilots to a cluster while your jobs need slots."""

import hashlib
import os
import shlex
import time
from pathlib import Path

from minicondor.config import PoolFolder, load_config
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import Collector
from minicondor.htcondor.schedd import Schedd
from minicondor.tools.cli import Arguments, Command, Flag, UsageError, warn
from minicondor.tools.glidein.batch_systems import HTCondor, Slurm
from minicondor.tools.glidein.factory import Factory, PilotFailure, PilotLimits
from minicondor.tools.glidein.pilot_config import Allocation, PilotConfig
from minicondor.tools.lifecycle.environment import tool_folder
from minicondor.tools.pool.flags import chosen_settings
from minicondor.tools.pool.invite import public_collector
from minicondor.tools.sources import SCHEDD_FLAGS, chosen_schedd
from minicondor.tools.stop_signals import interruptible
from minicondor.wire.address import Address

SYSTEMS: dict[str, type[Slurm | HTCondor]] = {"slurm": Slurm, "htcondor": HTCondor}

COMMAND = Command(
    "minicondor glidein",
    usage="slurm|htcondor [FLAG ...]",
    summary="Watch your idle jobs, and submit pilots that join this pool to run them.",
    flags=[
        Flag("cpus", "for each pilot (1)", "N"),
        Flag("memory", "for each pilot (1024 for each core)", "MIB"),
        Flag("disk", "for each pilot (4096)", "MIB"),
        Flag("gpus", "for each pilot (0)", "N"),
        Flag(
            "minutes", "how long a pilot may run (240); it starts no job in the last quarter", "N"
        ),
        Flag("idle", "a pilot with no job leaves after this long (120)", "SECONDS"),
        Flag("max", "the most pilots at once (10)", "N"),
        Flag("max-pending", "the most of them that wait in the cluster's queue (3)", "N"),
        Flag("spare", "also keep this many cores free, with no job waiting (0)", "N"),
        Flag("with", "more sbatch flags, or one more submit command: --with='-p short'", "TEXT"),
        Flag("command", "the shell command that is `minicondor` on the nodes", "TEXT"),
        Flag("collector", "where the nodes reach the collector", "HOST[:PORT]"),
        Flag("set", "set a knob in each pilot", "KNOB=VALUE"),
        Flag("logs", "a folder for the pilots' output, which the nodes can write", "FOLDER"),
        Flag("interval", "between polls of the cluster's queue (10)", "SECONDS"),
        Flag("until-done", "stop when you have no idle or running job"),
        *SCHEDD_FLAGS,
    ],
    epilogue="Ctrl-C cancels the pending pilots. Those that run leave by themselves.",
)


@COMMAND.main
def main(args: Arguments) -> None:
    if len(args.words) != 1 or args.words[0].lower() not in SYSTEMS:
        raise UsageError("say where pilots go: slurm or htcondor")
    idle = _number(args, "idle", 120)
    factory, interval = _factory(args, idle), min(_number(args, "interval", 10), idle / 2)
    try:
        with interruptible():
            factory.adjust()  # a mistake in the flags ends it here, but later errors are retried
            while _run_cycle(factory, until_done="until-done" in args):
                time.sleep(interval)
    except KeyboardInterrupt:
        pass
    finally:
        factory.cancel_pending()


def _run_cycle(factory: Factory, *, until_done: bool) -> bool:
    try:
        factory.adjust()
        return not until_done or factory.has_work()
    except PilotFailure:
        raise
    except MinicondorError as error:
        warn(f"{error}; trying again")
        return True


def _factory(args: Arguments, idle: int) -> Factory:
    cpus = _number(args, "cpus", 1)
    allocation = Allocation(
        cpus,
        _number(args, "memory", 1024 * cpus),
        _number(args, "disk", 4096),
        _number(args, "gpus", 0),
        _number(args, "minutes", 240) * 60,
    )
    limits = PilotLimits(
        _number(args, "max", 10), _number(args, "max-pending", 3), _number(args, "spare", 0)
    )
    settings = chosen_settings(args)
    schedd, collector = chosen_schedd(args), Collector(args.value("pool"))
    owner, place = _owner(schedd), _collector_address(args, collector)
    # A restarted factory finds its pilots by this tag. One with other flags gets another tag.
    shape = repr((place, owner, allocation, args.values("with"))).encode()
    tag = f"minicondor-{hashlib.sha256(shape).hexdigest()[:8]}"
    folder = Path(args.value("logs") or PoolFolder.locate({}).path.with_name("pilots")).absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    batch = SYSTEMS[args.words[0].lower()](tag, folder, args.values("with"), _cluster_environment())
    command = args.value("command") or f"exec {shlex.quote(str(tool_folder() / 'minicondor'))}"
    config = PilotConfig("", place, allocation, idle, settings)
    _log(f"watching the jobs of {owner}; the pilots' output goes to {folder}")
    return Factory(schedd, collector, owner, batch, config, command, limits, _log)


def _number(args: Arguments, flag: str, default: int) -> int:
    given = args.integer(flag, minimum=min(default, 1))
    return default if given is None else given


def _owner(schedd: Schedd) -> str:
    return schedd.peer.with_connection(lambda connection: connection.welcome.identity)


def _collector_address(args: Arguments, collector: Collector) -> str:
    pool = PoolFolder.locate()
    address = collector.peer.address or public_collector(pool, load_config(pool))
    if chosen := args.value("collector"):
        return Address.parse(chosen, address.port).place
    if address.is_loopback:
        fix = "minicondor up --set NETWORK_INTERFACE=ITS_IP_ADDRESS"
        warn(f"no other machine can reach the collector at {address}; run: {fix}")
    return address.place


def _cluster_environment() -> dict[str, str]:
    """After `minicondor env`, the name condor_submit would lead back to this very pool."""
    own = PoolFolder.locate().path
    environ = {**os.environ}
    environ["PATH"] = os.pathsep.join(p for p in os.get_exec_path() if Path(p) != own / "bin")
    if Path(environ.get("CONDOR_CONFIG", "/")).parent == own:
        del environ["CONDOR_CONFIG"]
    return environ


def _log(text: str) -> None:
    print(time.strftime("%T"), text, flush=True)
