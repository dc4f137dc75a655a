"""From a fresh fork to a running daemon: take a name, listen, drop rights, build the Host."""

import os
import random
import signal
import socket
import sys
import time
import traceback
from collections.abc import Mapping
from typing import NoReturn

import trio

from minicondor.config import Config, PoolFolder
from minicondor.config.process_records import ProcessRecord
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address

from ...host.interface import Host, Program, kind_of
from ...host.tracing import record_exit, record_start
from ...tasks import background_tasks
from ..accounts import RealAccounts, become
from ..disk import RealDisk
from ..jobs.process_families import RealProcessFamilies
from ..processes import READY, RealProcesses, SpawnRequest, set_title
from .log import RealLog
from .network import RealNetwork, listen_for_tools, listen_on_loopback_too, listen_on_tcp
from .watchdog import fork_under_watchdog


def run_daemon(
    pool: PoolFolder,
    programs: Mapping[str, Program],
    request: SpawnRequest,
    spawner: socket.socket,
    parent: socket.socket | None,
) -> NoReturn:
    """Be the daemon, and end the process. The parent is told of success or of what went wrong."""
    status = 1
    try:
        kind = kind_of(request.name)
        program, config = programs[kind], Config.from_snapshot(request.config, kind.upper())
        if not program.spawns:
            spawner.close()
        try:
            if program.has_watchdog:
                fork_under_watchdog(pool, request.name, config, parent)
            host, processes = _build_host(pool, request, program, config, spawner)
        except (OSError, MinicondorError) as error:
            if parent:
                parent.sendall(str(error).encode(errors="replace"))
            else:
                print(f"cannot start the {kind}: {error}", file=sys.stderr, flush=True)
        else:
            status = trio.run(_run, host, processes, program, config, request.spawn_args, parent)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _build_host(
    pool: PoolFolder,
    request: SpawnRequest,
    program: Program,
    config: Config,
    spawner: socket.socket,
) -> tuple[Host, RealProcesses]:
    name = request.name
    os.setsid()
    set_title(name, pool)
    try:
        record = ProcessRecord(pool, name)
    except BlockingIOError:
        raise MinicondorError("one is running already") from None
    tcp = _listen(program, config, record.earlier_address) if program.listens else None
    local = listen_for_tools(pool.socket(name)) if program.serves_tools else None
    if tcp and program.plaintext:
        local = listen_on_loopback_too(tcp)
    network = RealNetwork(None if program.plaintext else pool.tls_identity, tcp, local)
    record.publish(str(network.address) if tcp else "")
    record.promise(config.real("NOT_RESPONDING_TIMEOUT"))
    log = RealLog(name, config)
    if request.user:
        record.give_to(request.user.uid)
        become(request.user)
    processes = RealProcesses(pool, record, spawner if program.spawns else None)
    disk = RealDisk()
    families = RealProcessFamilies(pool, name, config, disk)
    rng = random.SystemRandom()
    parts = network, processes, families, families, disk, RealAccounts(), log
    host = Host(name, time.time, rng, *parts, cpu_time=time.process_time)
    return host, processes


def _listen(program: Program, config: Config, earlier: str) -> socket.socket:
    """Reuse the port from before a restart, which other hosts may remember."""
    interface = config.text("NETWORK_INTERFACE")
    if port := program.fixed_port(config):
        return listen_on_tcp(interface, port, required=True)
    return listen_on_tcp(interface, Address.parse(earlier).port if earlier else 0, required=False)


async def _run(
    host: Host,
    processes: RealProcesses,
    program: Program,
    config: Config,
    spawn_args: bytes,
    parent: socket.socket | None,
) -> int:
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGUSR1) as signals:

        async def await_signal() -> None:
            async for number in signals:
                (processes.fast_stop if number == signal.SIGUSR1 else processes.stop).set()

        async def exit_if_folder_deleted() -> None:
            """No command can find a process whose record is gone, so none could stop it."""
            await processes.folder_deleted()
            if kind_of(host.name) != "starter":  # which first has a job to end
                os._exit(1)  # stopping in order could disturb a new pool in the same place
            processes.stop.set()

        record_start(host)
        if parent:
            with parent:
                parent.sendall(READY)
        try:
            async with background_tasks(await_signal, exit_if_folder_deleted):
                await program.main(host, config, spawn_args)
        except MinicondorError as error:
            host.log.info(f"ending: {error}")
            record_exit(host, str(error))
        except Exception as error:
            host.log.bug("running", error)
        else:
            record_exit(host, "")
            os._exit(0)  # before a late SIGTERM can find no receiver
    return 1
