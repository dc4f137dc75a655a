"""Running a real server on loopback, and a relay that cuts its connections."""

import contextlib
import os
import signal
import socket
import subprocess
import threading
import time


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """A command that stays in the foreground. It can be stopped and started again."""

    def __init__(self, command, log, *, port=None, ready=None, **popen):
        self.command, self.log, self.port, self.popen = command, log, port, popen
        self.ready = ready or (lambda: listens(port))
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                list(map(str, self.command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.popen,
            )
        try:
            while not self.ready():
                assert self.process.poll() is None, self.log.read_text()
                time.sleep(0.05)
        except BaseException:
            self.stop()
            raise

    def stop(self, how=signal.SIGKILL):
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, how)
            self.process.wait()
            self.process = None


class Relay:
    """Passes TCP on to `target`. After `cut(...)` it breaks connections in mid-call."""

    def __init__(self, target, port=0):
        self.target, self.cuts = target, 0
        self._plan, self._sockets, self._lock = [], [], threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", port))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _close(self._listener, *self._sockets)

    def cut(self, *, sent=None, answered=None, times=1):
        """Break a connection where it passes that many bytes, from the client or to it."""
        self._plan += [{"sent": sent, "answered": answered}] * times

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(("127.0.0.1", self.target))
                except OSError:
                    client.close()
                    continue
                self._sockets += [client, server]
                for ends in ((client, server, "sent"), (server, client, "answered")):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink, direction):
        passed = 0
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                with self._lock:
                    limit = self._plan[0][direction] if self._plan else None
                    if cutting := limit is not None and passed + len(data) > limit:
                        self._plan.pop(0)
                        self.cuts += 1
                        data = data[: max(0, limit - passed)]
                sink.sendall(data)
                passed += len(data)
                if cutting:
                    break
            else:
                sink.shutdown(socket.SHUT_WR)
                return
        _close(source, sink)


def _close(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
