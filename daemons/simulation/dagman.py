"""The production DAGMan as a simulated process, named `dagman.CLUSTER`.

DAGMan is blocking code, so it gets a thread. That thread runs only while the simulation waits for
it, with DAGMan's folder and environment in place, and hands each wait back to the virtual clock.
"""

import contextlib
import contextvars
import dataclasses
import errno
import os
import queue
import signal
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, TypeVar, cast

import outcome
import trio

from minicondor.config import PoolFolder
from minicondor.dag.dagman_arguments import read_arguments
from minicondor.errors import MinicondorError
from minicondor.htcondor.connection import Connection
from minicondor.htcondor.daemon_client import DaemonClient
from minicondor.htcondor.schedd import Schedd
from minicondor.wire.address import Address
from minicondor.wire.handshake import VERSION, Method, Proof
from minicondor.wire.message import ConnectionLost
from minicondor.wire.runs import Exited

from ..dagman import dagman
from ..host.process_families import CannotStart
from ..tasks import Notifier
from .disks import current_disk
from .machine import Machine, Process
from .process_families import SimulatedFamily
from .process_state import ProcessDead, current_process, of_thread

T = TypeVar("T")


class SimulatedDagman:
    """Runs DAGMan for as long as `job` lasts, and is its Runtime."""

    poll_interval = 60.0  # each look is some twenty steps, and jobs may last for days

    def __init__(self, machine: Machine, job: SimulatedFamily) -> None:
        assert job.spec.run
        name = f"dagman.{job.spec.run.job.cluster}"
        self._machine = machine
        self._job = job
        self._process = Process(machine, name, Address(machine.ip, 0), b"", job.spec.user)
        self._state = self._process.state
        self._environment = dict(job.spec.environment)
        self._folder = job.spec.folder
        self._requests: queue.SimpleQueue[Callable[[], Awaitable[Any]] | outcome.Outcome[int]]
        self._requests = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[outcome.Outcome[Any]] = queue.SimpleQueue()
        self._changed = Notifier()
        self._has_news = self._is_suspended = False
        self._now = self._time = 0.0
        self._log, self._log_size = "", 0

    def start(self) -> None:
        machine, name = self._machine, self._process.name
        machine.processes[name] = self._process
        machine.disk.watchers.append(self._look_at_log)
        self._job.on_change = self._job_changed
        self._state.on_death += [
            lambda: machine.processes.__delitem__(name),
            lambda: machine.disk.watchers.remove(self._look_at_log),
            self._job.destroy,
        ]
        machine.shared.tasks.start_soon(self._run)

    def _job_changed(self) -> None:
        if not self._job.is_running:
            self._state.end()
        elif self._job.is_frozen != self._is_suspended:
            self._is_suspended = self._state.frozen = self._job.is_frozen
            if not self._is_suspended:
                self._state.thaw()
        self._wake()

    def _look_at_log(self) -> None:
        with contextlib.suppress(OSError):
            if (size := os.stat(self._log).st_size) != self._log_size:
                self._log_size = size
                self._wake()

    def _wake(self) -> None:
        self._has_news = True
        self._changed.notify()

    # Taking turns

    async def _run(self) -> None:
        current_disk.set(self._machine.disk)
        current_process.set(str(self._process))
        context, inherited = contextvars.copy_context(), dict(vars(of_thread))

        def main() -> int:
            vars(of_thread).update(inherited)
            self._answers.get().unwrap()
            try:
                return dagman.main(read_arguments(self._job.spec.arguments), self)
            except MinicondorError as error:
                with open(self._job.spec.stderr, "a", encoding="utf-8") as stderr:
                    print(f"ERROR: {error}", file=stderr)
                return 1

        def thread() -> None:
            self._requests.put(outcome.capture(context.run, main))

        threading.Thread(target=thread, daemon=True).start()
        request = self._give_turn(outcome.Value(None))
        try:
            with self._state.scope:
                while not isinstance(request, outcome.Outcome):
                    try:
                        answer: outcome.Outcome[Any] = outcome.Value(await request())
                    except Exception as error:
                        answer = outcome.Error(error)
                    await self._state.act()
                    request = self._give_turn(answer)
                self._job.ran_to_its_end = True
                self._job.end(Exited(request.unwrap()))
        except (Exception, ProcessDead) as error:
            self._process.bug("running", error)
        finally:
            while not isinstance(request, outcome.Outcome):
                request = self._give_turn(outcome.Error(ProcessDead()))
            self._state.end()

    def _give_turn(
        self, answer: outcome.Outcome[Any]
    ) -> Callable[[], Awaitable[Any]] | outcome.Outcome[int]:
        self._now = trio.current_time()
        self._time = self._machine.shared.timeline.now()
        with self._as_dagman():
            self._answers.put(answer)
            return self._requests.get()

    @contextlib.contextmanager
    def _as_dagman(self) -> Iterator[None]:
        outer_environment, outer_folder = dict(os.environ), os.getcwd()
        _set_environment(self._environment)
        with contextlib.suppress(FileNotFoundError):  # the pool's end has deleted it
            os.chdir(self._folder)
        try:
            yield
        finally:
            self._environment, self._folder = dict(os.environ), os.getcwd()
            _set_environment(outer_environment)
            os.chdir(outer_folder)

    def call(self, work: Callable[[], Awaitable[T]]) -> T:
        """From DAGMan's thread: have the simulation do this, and wait for the result."""
        self._requests.put(work)
        result: T = self._answers.get().unwrap()
        return result

    async def dial_schedd(self) -> trio.abc.Stream:
        try:
            address = self._machine.processes["schedd"].adapter.address
            return await self._process.adapter.connect(address, self._job.spec.user.name)
        except (KeyError, OSError):
            raise ConnectionLost(f"no schedd runs on {self._machine.name}") from None

    # Runtime

    @property
    def removals(self) -> int:
        return self._job.ignored_signals.count(signal.SIGUSR1)

    def now(self) -> float:
        return self._now

    def time(self) -> float:
        return self._time

    def sleep(self, seconds: float) -> None:
        self.call(lambda: trio.sleep(seconds))

    def schedd(self) -> Schedd:
        schedd = Schedd(pool=PoolFolder(self._machine.config.path("MINICONDOR_POOL")))
        schedd.peer = _Peer(self, schedd.peer.pool)
        return schedd

    def watch(self, log: str) -> None:
        self._log = os.path.abspath(log)

    def wait(self, seconds: float) -> None:
        async def until_news() -> None:
            with trio.move_on_after(max(seconds, 1e-6)):
                await self._changed.until(lambda: self._has_news)
            self._has_news = False

        self.call(until_news)

    def start_script(
        self, command: Sequence[str], folder: str, stdout: int, stderr: int
    ) -> "_Script":
        own = self._job.spec
        paths = {1: own.stdout, 2: own.stderr}
        spec = dataclasses.replace(
            own,
            executable=command[0],
            arguments=list(command[1:]),
            folder=os.path.abspath(folder),
            stdout=paths.get(stdout, f"/dev/fd/{stdout}"),
            stderr=paths.get(stderr, f"/dev/fd/{stderr}"),
            appends=True,
            run=None,
        )

        async def start() -> _Script:
            try:
                script = SimulatedFamily(spec, self._process.name, self._state)
            except CannotStart as error:
                raise OSError(errno.ENOEXEC, str(error), command[0]) from None
            script.on_change = self._wake
            self._state.on_death.append(script.destroy)
            return _Script(self, script)

        return self.call(start)


def _set_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)


class _Script:
    def __init__(self, owner: SimulatedDagman, family: SimulatedFamily) -> None:
        self._owner = owner
        self._family = family

    def poll(self) -> int | None:
        if not (exited := self._family.exited):
            return None
        return -exited.signal if exited.signal else exited.code

    def kill(self) -> None:
        self._owner.call(self._family.kill)


class _Peer(DaemonClient):
    def __init__(self, owner: SimulatedDagman, pool: PoolFolder) -> None:
        super().__init__("schedd", None, pool)
        self._owner = owner

    def now(self) -> float:
        return self._owner.now()

    def pause(self) -> None:
        self._owner.sleep(1)

    def _connect(self) -> Connection:
        stream = self._owner.call(self._owner.dial_schedd)
        connection = Connection(cast(socket.socket, _Socket(self._owner, stream)), "schedd")
        connection.greeting()
        connection.introduce(Proof(VERSION, Method.LOCAL, caller="dagman"))
        return connection


class _Socket:
    def __init__(self, owner: SimulatedDagman, stream: trio.abc.Stream) -> None:
        self._call = owner.call
        self._stream = stream
        self._timeout = 3600.0

    def settimeout(self, seconds: float) -> None:
        self._timeout = seconds

    def sendall(self, data: bytes) -> None:
        self._call(lambda: self._stream.send_all(data))

    def recv(self, size: int) -> bytes:
        async def receive() -> bytes:
            try:
                with trio.fail_after(self._timeout):
                    return bytes(await self._stream.receive_some())
            except (trio.BrokenResourceError, trio.TooSlowError) as error:
                raise OSError(str(error) or "timed out") from None

        return self._call(receive)

    def close(self) -> None:
        self._call(self._stream.aclose)
