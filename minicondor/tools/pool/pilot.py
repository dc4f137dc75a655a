"""minicondor pilot: be an execute host for one owner, in a batch job or on a rented machine."""

import contextlib
import os
import queue
import shutil
import socket
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from minicondor.classad import quote
from minicondor.config import PoolFolder
from minicondor.config.process_records import live_processes
from minicondor.errors import MinicondorError
from minicondor.security.identities import pilot_of
from minicondor.security.token_files import store_token
from minicondor.security.tokens import Token
from minicondor.tools.cli import Arguments, Command, UsageError, warn
from minicondor.tools.glidein.pilot_config import FORMAT, PilotConfig
from minicondor.tools.glidein.site import Site, batch_job_site
from minicondor.tools.lifecycle.shutdown import stop_pool
from minicondor.tools.lifecycle.startup import make_pool_folder, start_pool
from minicondor.tools.stop_signals import interruptible

JOB_LEASE_DURATION = 300
"""Seconds after which the job of a pilot that was killed outright runs elsewhere."""
VACATE_TIME = 20
"""Slurm kills 30 s after its SIGTERM, and the pilot must report its jobs' eviction before."""
POLL_INTERVAL = 0.5

COMMAND = Command(
    "minicondor pilot",
    usage="< CONFIG",
    summary="What the jobs that `minicondor glidein` submits run, and the machines of mc_annex.",
)


@COMMAND.main
def main(args: Arguments) -> None:
    if args.words or sys.stdin.isatty():
        raise UsageError("pilots are started by `minicondor glidein` and mc_annex")
    config = _read_config()
    token = Token.parse(config.token)
    if not (pilot := pilot_of(token.claims.identity)):
        raise MinicondorError("this is not a pilot's token")
    id, owner = pilot
    if config.allocation:
        site = batch_job_site(id, config.allocation, token.claims.expires)
    else:
        from minicondor.tools.glidein.annex_site import annex_site

        site = annex_site(id, config, token)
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
            settings = _settings(config, site, owner, token.claims.issuer)
            start_pool(pool, settings, warn, environ=environ)
            print(f"Leaving: {_wait_until_done(pool, site)}.", flush=True)
    except KeyboardInterrupt:
        print("Leaving: the batch system asks us to.")
    finally:
        stop_pool(pool)
        shutil.rmtree(top, ignore_errors=True)


def _settings(config: PilotConfig, site: Site, owner: str, issuer: str) -> dict[str, str]:
    own = {name.upper(): value for name, value in config.settings.items()}
    start = f"TARGET.User =?= {quote(owner)} && time() < {int(site.last_start)}"
    attributes = {"PilotHost": socket.gethostname(), **site.attributes}
    return {
        **site.resources,
        "CCB_ADDRESS": "$(COLLECTOR_HOST)",
        "STARTD_NOCLAIM_SHUTDOWN": str(config.idle),
        "MAXJOBLEASEDURATION": str(JOB_LEASE_DURATION),
        "SHUTDOWN_GRACEFUL_TIMEOUT": str(VACATE_TIME),
        **own,
        "DAEMON_LIST": "MASTER STARTD",
        "STARTD_TAKES_GUESTS": "false",  # another pool's schedd could give any job our owner's name
        "COLLECTOR_HOST": config.collector,
        "TRUST_DOMAIN": issuer,
        "UID_DOMAIN": owner.rpartition("@")[2],
        "FULL_HOSTNAME": site.host,
        **{name: quote(value) for name, value in attributes.items()},
        "START": " && ".join([start, *site.requirements, f"({own.get('START', 'true')})"]),
        "STARTD_ATTRS": f"{' '.join(attributes)} MaxJobLeaseDuration {own.get('STARTD_ATTRS', '')}",
    }


def _wait_until_done(pool: PoolFolder, site: Site) -> str:
    while (now := time.time()) < site.shutdown_time:
        running = {process.daemon for process in live_processes(pool)}
        if "master" not in running:  # STARTD_NOCLAIM_SHUTDOWN has stopped it
            return "there is no work"
        if now > site.last_start and "starter" not in running:
            return "too little time is left for another job"
        with contextlib.suppress(queue.Empty):
            return site.reasons_to_leave.get(timeout=POLL_INTERVAL)
    return "the time is nearly up"


def _read_config() -> PilotConfig:
    with contextlib.suppress(msgspec.MsgspecError):
        if (config := msgspec.json.decode(sys.stdin.read(), type=PilotConfig)).format == FORMAT:
            return config
    raise MinicondorError("cannot read the order; install the same minicondor on the nodes")
