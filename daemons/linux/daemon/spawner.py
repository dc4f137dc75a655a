"""The process that every daemon is forked from, with everything already imported.

It has one thread, no secrets and no state. A request is one byte carrying two descriptors: a
socket on which the child is told what to become, and the asker's own socket to the spawner, for the
child to inherit. When the last holder of that socket is gone, the spawner ends.
"""

import contextlib
import gc
import os
import resource
import signal
import socket
import sys
from collections.abc import Mapping

import trio

from minicondor.classad.wire import warm_up
from minicondor.config import PoolFolder, load_config
from minicondor.config.process_records import ProcessRecord, record_path
from minicondor.wire.codec import from_json, prepare_decoders

from ...host.interface import Program
from ..jobs.cgroups import take_controllers
from ..processes import SpawnRequest, set_title
from .daemon_startup import run_daemon
from .network import client_context


def start_master(pool: PoolFolder, programs: Mapping[str, Program]) -> None:
    """Fork the master, and stay behind as its spawner."""
    _warm_up()
    if not sys.stdin.read():  # `minicondor up` has been making the pool's keys meanwhile
        return
    config = load_config(pool, subsystem="MASTER")
    take_controllers(config)
    _leave_terminal()
    requests, masters = socket.socketpair()
    masters.setblocking(False)
    if os.fork() == 0:
        requests.close()
        run_daemon(pool, programs, SpawnRequest("master", config.snapshot()), masters, None)
    masters.close()
    _serve(pool, programs, requests)


def replace_spawner(pool: PoolFolder, programs: Mapping[str, Program]) -> None:
    """Serve the daemon whose socket is our standard input."""
    requests = socket.socket(fileno=os.dup(0))
    _leave_terminal()
    _warm_up()
    _serve(pool, programs, requests)


def _leave_terminal() -> None:
    os.chdir("/")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)


def _warm_up() -> None:
    os.umask(0o022)
    # Jobs inherit whatever is ignored here, such as SIGHUP under nohup.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    with contextlib.suppress(ValueError, OSError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65536)), hard))
    with contextlib.suppress(ValueError, OSError):
        hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
        resource.setrlimit(resource.RLIMIT_NPROC, (hard, hard))
    warm_up()
    prepare_decoders()
    client_context()
    "".encode("idna")  # a shadow that has become its user may not be able to import
    trio.run(trio.lowlevel.checkpoint)
    gc.collect()
    gc.freeze()
    gc.set_threshold(5000)  # most of what a message allocates is gone before the next


def _serve(pool: PoolFolder, programs: Mapping[str, Program], requests: socket.socket) -> None:
    name = f"spawner.{os.getpid()}"
    set_title("spawner", pool)
    ProcessRecord(pool, name)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps; others do the watching
    while descriptors := socket.recv_fds(requests, 1, 2)[1]:
        with (
            socket.socket(fileno=descriptors[0]) as channel,
            socket.socket(fileno=descriptors[1]) as own,
            contextlib.suppress(OSError),
        ):
            if os.fork() == 0:
                requests.close()
                _become_daemon(pool, programs, channel, own)
    record_path(pool, name).unlink(missing_ok=True)


def _become_daemon(
    pool: PoolFolder,
    programs: Mapping[str, Program],
    channel: socket.socket,
    spawner: socket.socket,
) -> None:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        spawner.set_inheritable(False)
        channel.sendall(b"?")
        request = from_json(b"".join(iter(lambda: channel.recv(1 << 16), b"")), SpawnRequest)
        run_daemon(pool, programs, request, spawner, channel)
    finally:
        os._exit(1)  # the asker gave up
