"""Listing and ending machines. Both work from EC2's tags alone when the pool is down."""

import contextlib
import threading
import time
from collections.abc import Callable, Sequence

from minicondor.classad import ClassAd, quote
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import AdType, Collector
from minicondor.htcondor.schedd import Schedd
from minicondor.tools.annex.ec2 import Ec2, Ec2Error, Machine, machines_in
from minicondor.tools.cli import warn
from minicondor.tools.views.table import Column, date, print_lines, printable, table
from minicondor.wire.credentials import RevokePilot

EVICTION_TIMEOUT = 40
"""Seconds for a machine to notice that its token is revoked, and for its jobs to save work."""
OVERDUE_AFTER = 300
POLL_INTERVAL = 0.5


def hosts_in_pool(collector: Collector) -> set[str]:
    slots = collector.query(AdType.Slot, "AnnexName isnt undefined", ["Machine"])
    return {slot.text("Machine", "") for slot in slots}


def show(
    regions: Sequence[Ec2], annex: str | None, collector: Callable[[], Collector], *, as_ads: bool
) -> None:
    found, errors = machines_in(regions, annex)
    machines = sorted((m for m in found if m.is_live), key=lambda m: (m.labels.annex, m.id))
    joined = None
    try:
        joined = hosts_in_pool(collector()) if machines else None
    except (MinicondorError, OSError) as error:
        warn(f"cannot ask the pool which machines have joined: {error}")
    if as_ads:
        print_lines(_ad(machine, joined).printOld() for machine in machines)
    elif machines:
        print_lines(table(_columns(joined), machines))
    elif not errors:
        print(f"No machine is running in {_regions(regions)}.")
    for name, user in sorted({m.labels[:2] for m in machines if _is_overdue(m)}):
        fix = f"mc_annex -end -annex-name {name} -started-by {user}"
        warn(printable(f"{name} has machines that are past their deadline; run: {fix}"))
    if errors:
        raise Ec2Error("\n".join([*errors, "So the list may not be complete."]))


def end(
    regions: Sequence[Ec2],
    annex: str,
    user: str,
    collector: Callable[[], Collector],
    schedd: Callable[[], Schedd],
) -> None:
    everything, errors = machines_in(regions, None)
    found = [machine for machine in everything if machine.labels.annex == annex]
    own = [machine for machine in found if machine.labels.started_by == user]
    live, ended = [machine for machine in own if machine.is_live], list[Machine]()
    try:
        # In a thread, so that a pool that hangs cannot keep the machines running.
        eviction = threading.Thread(target=_evict, args=(own, collector, schedd), daemon=True)
        eviction.start()
        eviction.join(EVICTION_TIMEOUT)
    finally:
        for region in regions:
            try:
                region.terminate(here := [m for m in live if m.region == region.region])
                ended += here
            except Ec2Error as error:
                errors.append(str(error))
        # Only now, since a closed pipe would spare the remaining regions.
        print_lines(f"Ended {machine.id} in {machine.region}." for machine in ended)
    if errors:
        raise Ec2Error("\n".join([*errors, "So machines may be left; run this again."]))
    if others := sorted({m.labels.started_by for m in found if m.is_live} - {user}):
        text = printable(f"{annex} has machines of {', '.join(others)}; -started-by ends those")
        if not live:
            raise MinicondorError(text)
        warn(text)
    elif not live:
        print(f"{annex} has no machine running in {_regions(regions)}.")
        running = [m for m in everything if m.is_live and m.labels.started_by == user]
        if yours := {machine.labels.annex for machine in running}:  # the name may be mistyped
            warn(printable(f"your machines of {', '.join(sorted(yours))} are still running"))


def _evict(
    machines: list[Machine], collector: Callable[[], Collector], schedd: Callable[[], Schedd]
) -> None:
    """A machine whose token is revoked evicts its jobs, which need not wait out their leases."""
    try:
        for id in sorted({machine.labels.pilot for machine in machines}):
            collector().peer.call(RevokePilot(id))
    except (MinicondorError, OSError) as error:
        warn(f"cannot revoke the annex's token, which lasts until its deadline: {error}")
        return
    if hosts := ", ".join(quote(machine.host) for machine in machines if machine.is_live):
        there = f"member(splitSlotName(RemoteHost)[1], {{{hosts}}})"
        with contextlib.suppress(MinicondorError, OSError):
            queue = schedd()
            while queue.query(f"member(JobStatus, {{2, 6, 7}}) && {there}", ["JobStatus"], limit=1):
                time.sleep(POLL_INTERVAL)


def _is_overdue(machine: Machine) -> bool:
    return time.time() > machine.deadline + OVERDUE_AFTER


def _regions(regions: Sequence[Ec2]) -> str:
    return regions[0].region if len(regions) == 1 else f"any of {len(regions)} regions"


def _columns(joined: set[str] | None) -> list[Column[Machine]]:
    def in_pool(machine: Machine) -> str:
        return "?" if joined is None else "yes" if machine.host in joined else "no"

    return [
        Column("ANNEX", -1, lambda machine: machine.labels.annex),
        Column("INSTANCE", -1, lambda machine: machine.id),
        Column("REGION", -1, lambda machine: machine.region),
        Column("TYPE", -1, lambda machine: machine.type),
        Column("MARKET", -1, lambda machine: "spot" if machine.is_spot else "on-demand"),
        Column("STATE", -1, lambda machine: machine.state),
        Column("IN_POOL", -1, in_pool),
        Column("DEADLINE", -1, lambda machine: date(machine.deadline)),
        Column("STARTED_BY", 0, lambda machine: machine.labels.started_by),
    ]


def _ad(machine: Machine, joined: set[str] | None) -> ClassAd:
    ad = ClassAd({"AnnexName": machine.labels.annex, "EC2InstanceID": machine.id})
    ad.update(Machine=machine.host, Region=machine.region, InstanceType=machine.type)
    ad.update(Spot=machine.is_spot, State=machine.state, Deadline=machine.deadline)
    ad.update(StartedBy=machine.labels.started_by, CollectorHost=machine.labels.collector)
    if joined is not None:
        ad["InPool"] = machine.host in joined
    return ad
