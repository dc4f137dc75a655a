"""Bringing an annex up to a number of machines, and waiting for them to join the pool."""

import contextlib
import hashlib
import os
import sys
import time
from dataclasses import dataclass

from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import Collector
from minicondor.htcondor.schedd import Schedd
from minicondor.security.tokens import Token
from minicondor.tools.annex.ec2 import Ec2, Ec2Error, Labels, Machine, MachineSpec, this_user
from minicondor.tools.annex.inventory import hosts_in_pool
from minicondor.tools.annex.user_data import user_data
from minicondor.tools.cli import warn
from minicondor.tools.glidein.pilot_config import PilotConfig
from minicondor.wire.credentials import FetchToken, RevokePilot

CLIENT_TOKEN_PERIOD = 300
"""Seconds. EC2 remembers a ClientToken for longer than it lists the machine, so ours changes."""
POOL_POLL_INTERVAL = 0.5
EC2_POLL_INTERVAL = 5
LISTING_PAUSES = 0, 0.5, 1, 2, 4, 8, 16


@dataclass(frozen=True)
class Order:
    annex: str
    count: int
    spec: MachineSpec
    collector: str
    duration: int
    idle: int
    settings: dict[str, str]
    setup: bytes | None
    wheel: str | None


def launch(
    order: Order, ec2: Ec2, collector: Collector, schedd: Schedd, *, ask: bool
) -> list[Machine]:
    """Start the machines that are missing, and return all that the annex then has here."""
    hosts_in_pool(collector)  # rent nothing for a pool that does not answer
    user = this_user()
    known = [m for m in ec2.machines(order.annex) if m.labels.started_by == user]
    present = [
        machine
        for machine in known
        if machine.state in ("pending", "running") and machine.labels.collector == order.collector
    ]
    if present:
        print(f"{order.annex} already has {len(present)} machine(s), whose settings stay.")
    if (missing := order.count - len(present)) <= 0:
        return present
    volumes = ec2.volumes(order.spec)
    _confirm(order, missing, ec2.region, ask=ask)

    id = f"{os.urandom(6).hex()}.{order.annex}"
    text = schedd.peer.call(FetchToken(lifetime=order.duration, pilot=id)).token.value.decode()
    deadline = int(Token.parse(text).claims.expires)
    if deadline < time.time() + order.duration - 300:
        warn(f"the pool gives you no token that lasts so long; the annex ends {_at(deadline)}")
    config = PilotConfig(text, order.collector, None, order.idle, order.settings)
    script = user_data(config, deadline, order.setup, order.wheel)
    labels = Labels(order.annex, user, order.collector, id, str(deadline))
    try:
        started = ec2.start(
            order.spec, volumes, missing, labels, script, _client_token(labels, known)
        )
    except Ec2Error as error:
        if error.code == "IdempotentParameterMismatch":
            raise Ec2Error(
                f"another run has just started machines for {order.annex}, so this one started "
                "none; `mc_annex -status` shows them in a moment"
            ) from None
        raise Ec2Error(
            f"{error}\nIf EC2 did start any, `mc_annex -status` lists them. "
            "It is safe to run this again."
        ) from None
    ids = " ".join(machine.id for machine in started)
    print(f"Started {ids}. They end {_at(deadline)} at the latest.", flush=True)
    _await_listing(started, ec2)
    return present + started


def _await_listing(started: list[Machine], ec2: Ec2) -> None:
    """EC2's lists lag, and a `-status` or an `-end` that came next would miss these."""
    for pause in LISTING_PAUSES:
        time.sleep(pause)
        with contextlib.suppress(Ec2Error):
            if {m.id for m in started} <= {m.id for m in ec2.machines(started[0].labels.annex)}:
                return
    warn("EC2 does not list them all yet, so `mc_annex -status` and `-end` may miss some for now")


def await_joining(machines: list[Machine], ec2: Ec2, collector: Collector, timeout: int) -> None:
    """A machine that does not join in time may never have set its deadline, so it is ended."""
    waiting = {machine.host: machine for machine in machines}
    annex, lost = machines[0].labels.annex, list[Machine]()
    give_up, next_listing = time.monotonic() + timeout, time.monotonic() + EC2_POLL_INTERVAL
    print("Waiting for them to join. Ctrl-C leaves them running.", flush=True)
    while waiting and time.monotonic() < give_up:
        time.sleep(POOL_POLL_INTERVAL)
        with contextlib.suppress(MinicondorError):  # the pool may be restarting
            for host in sorted(hosts_in_pool(collector) & waiting.keys()):
                print(f"{waiting.pop(host).id} has joined.", flush=True)
        if waiting and time.monotonic() > next_listing:
            next_listing = time.monotonic() + EC2_POLL_INTERVAL
            # A machine that is not listed has not ended: a new one takes a while to be listed.
            with contextlib.suppress(Ec2Error):
                ended = [m.host for m in ec2.machines(annex) if not m.is_live]
                lost += [waiting.pop(host) for host in ended if host in waiting]
    if not (failed := [*lost, *waiting.values()]):
        return
    ec2.terminate(list(waiting.values()))
    unused = {m.labels.pilot for m in failed} - {
        m.labels.pilot for m in machines if m not in failed
    }
    with contextlib.suppress(MinicondorError):  # they expire anyway
        for id in unused:
            collector.peer.call(RevokePilot(id))
    raise MinicondorError(
        f"{len(failed)} of {len(machines)} machine(s) did not join, and have been ended: "
        f"{' '.join(machine.id for machine in failed)}\n"
        f"They need minicondor, and a way to the collector at {failed[0].labels.collector}. "
        f"To see why: aws ec2 get-console-output --region {ec2.region} --instance-id {failed[0].id}"
    )


def _confirm(order: Order, count: int, region: str, *, ask: bool) -> None:
    spec = order.spec
    market = f"spot, at most ${spec.spot_price} an hour each" if spec.spot_price else "on demand"
    print(
        f"Will rent {count} {spec.type} ({market}) in {region} for up to "
        f"{order.duration / 3600:.3g} hours. Each ends if idle for {order.idle / 60:.3g} minutes.\n"
        f"They must be able to connect to {order.collector}.",
        flush=True,
    )
    if ask:
        print("Is that OK? [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise MinicondorError("Nothing was started. -yes skips the question.")


def _client_token(labels: Labels, known: list[Machine]) -> str:
    """The same for two runs that see the same machines, so EC2 obeys only the first.

    The second may not see the machines of the first, since EC2's lists lag.
    """
    period = int(time.time()) // CLIENT_TOKEN_PERIOD
    seen = labels.annex, labels.started_by, labels.collector, sorted(m.id for m in known), period
    return hashlib.sha256(repr(seen).encode()).hexdigest()


def _at(when: int) -> str:
    return time.strftime("on %F at %R", time.localtime(when))
