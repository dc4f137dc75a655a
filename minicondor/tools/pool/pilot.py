"""minicondor pilot: be an execute host for one owner, inside another batch system's job."""

import contextlib
import os
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import msgspec

from minicondor.classad import quote
from minicondor.config import PoolFolder
from minicondor.config.process_records import live_processes
from minicondor.errors import MinicondorError
from minicondor.security.identities import pilot_host, pilot_of
from minicondor.security.token_files import store_token
from minicondor.security.tokens import Token
from minicondor.tools.cli import Arguments, Command, UsageError, warn
from minicondor.tools.glidein.pilot_config import FORMAT, PilotConfig
from minicondor.tools.lifecycle.shutdown import stop_pool
from minicondor.tools.lifecycle.startup import make_pool_folder, start_pool
from minicondor.tools.stop_signals import interruptible

JOB_LEASE_DURATION = 300
"""Seconds after which the job of a pilot that was killed outright runs elsewhere."""
SHUTDOWN_MARGIN = 30
VACATE_TIME = 20
"""Slurm kills 30 s after its SIGTERM, and the pilot must report its jobs' eviction before."""
POLL_INTERVAL = 0.5

COMMAND = Command(
    "minicondor pilot",
    usage="< CONFIG",
    summary="What the jobs that `minicondor glidein` submits run.",
)


@COMMAND.main
def main(args: Arguments) -> None:
    if args.words or sys.stdin.isatty():
        raise UsageError("pilots are started by `minicondor glidein`")
    config, began = _read_config(), time.time()
    token = Token.parse(config.token)
    end = min(began + config.allocation.seconds, token.claims.expires)
    end = min(end, _from_slurm(os.environ, "SLURM_JOB_END_TIME") or end)
    last_start = end - (end - began) / 4
    shutdown_time = end - min(SHUTDOWN_MARGIN, (end - began) / 4)
    top = Path(tempfile.mkdtemp(prefix="minicondor-pilot-"))
    top.chmod(0o755)
    pool = PoolFolder(top / "pool")
    # We may be the job of another pool, whose settings are not ours.
    foreign = "_CONDOR_", "MINICONDOR_"
    environ = {k: v for k, v in os.environ.items() if not k.upper().startswith(foreign)}
    try:
        with interruptible():
            make_pool_folder(pool)
            store_token(pool.path / "tokens.d" / "pilot", config.token)
            start_pool(pool, _settings(config, environ, last_start), warn, environ=environ)
            print(f"Leaving: {_wait_until_done(pool, last_start, shutdown_time)}.")
    except KeyboardInterrupt:
        print("Leaving: the batch system asks us to.")
    finally:
        stop_pool(pool)
        shutil.rmtree(top, ignore_errors=True)


def _settings(config: PilotConfig, environ: Mapping[str, str], last_start: float) -> dict[str, str]:
    claims, size = Token.parse(config.token).claims, config.allocation
    if not (pilot := pilot_of(claims.identity)):
        raise MinicondorError("this is not a pilot's token")
    id, owner = pilot
    own = {name.upper(): value for name, value in config.settings.items()}
    start = f"TARGET.User =?= {quote(owner)} && time() < {int(last_start)}"
    return {
        "NUM_CPUS": str(_from_slurm(environ, "SLURM_CPUS_ON_NODE") or size.cpus),
        "MEMORY": str(_from_slurm(environ, "SLURM_MEM_PER_NODE") or size.memory),
        "DISK": str(size.disk * 1024),
        **({} if size.gpus else {"NVIDIA_SMI": ""}),
        "CCB_ADDRESS": "$(COLLECTOR_HOST)",
        "STARTD_NOCLAIM_SHUTDOWN": str(config.idle),
        "MAXJOBLEASEDURATION": str(JOB_LEASE_DURATION),
        "SHUTDOWN_GRACEFUL_TIMEOUT": str(VACATE_TIME),
        **own,
        "DAEMON_LIST": "MASTER STARTD",
        "STARTD_TAKES_GUESTS": "false",  # another pool's schedd could give any job our owner's name
        "COLLECTOR_HOST": config.collector,
        "TRUST_DOMAIN": claims.issuer,
        "UID_DOMAIN": owner.rpartition("@")[2],
        "FULL_HOSTNAME": pilot_host(id),
        "PilotHost": quote(socket.gethostname()),
        "START": f"{start} && ({own.get('START', 'true')})",
        "STARTD_ATTRS": f"PilotHost MaxJobLeaseDuration {own.get('STARTD_ATTRS', '')}",
    }


def _wait_until_done(pool: PoolFolder, last_start: float, shutdown_time: float) -> str:
    while (now := time.time()) < shutdown_time:
        running = {process.daemon for process in live_processes(pool)}
        if "master" not in running:  # STARTD_NOCLAIM_SHUTDOWN has stopped it
            return "there is no work"
        if now > last_start and "starter" not in running:
            return "too little time is left for another job"
        time.sleep(POLL_INTERVAL)
    return "the time is nearly up"


def _read_config() -> PilotConfig:
    with contextlib.suppress(msgspec.MsgspecError):
        if (config := msgspec.json.decode(sys.stdin.read(), type=PilotConfig)).format == FORMAT:
            return config
    raise MinicondorError("cannot read the order; install the same minicondor on the nodes")


def _from_slurm(environ: Mapping[str, str], name: str) -> int:
    return int(text) if (text := environ.get(name, "")).isdecimal() else 0
