"""Calling a policy so that it can neither hang nor end the negotiator. Every method blocks."""

import contextlib
import os
import select
import subprocess
import sys
import time
from typing import Protocol

import msgspec

from .loading import PolicyFailed, PolicyLost
from .protocol import Policy
from .snapshot import Decisions, Snapshot

LOADING_TIMEOUT = 30.0


class PolicyRunner(Protocol):
    def start(self) -> list[str]:
        """Load the policy. Gives the job attributes that it wants to see."""

    def decide(self, snapshot: Snapshot) -> Decisions: ...

    def take_output(self) -> str:
        """What it has printed since the last call."""

    def stop(self) -> None: ...


class Answer(msgspec.Struct):
    """One line from a policy's process."""

    attributes: list[str] = []
    decisions: Decisions = []
    error: str = ""
    output: str = ""


def job_attributes(policy: Policy) -> list[str]:
    return [str(name) for name in getattr(policy, "job_attributes", ())]


class ProcessRunner:
    """For a real pool. The policy has a process of its own, which is killed if it is late."""

    def __init__(self, name: str, timeout: float) -> None:
        self._name = name
        self._timeout = timeout
        self._process: subprocess.Popen[bytes] | None = None
        self._output = ""

    def start(self) -> list[str]:
        module = f"{__package__}.policy_process"
        command = [sys.executable, "-P", "-m", module, self._name, str(self._timeout)]
        try:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except OSError as error:
            raise PolicyLost(f"its process cannot be started: {error}") from None
        if (answer := self._read(max(self._timeout, LOADING_TIMEOUT))).error:
            raise PolicyLost(answer.error)
        return answer.attributes

    def decide(self, snapshot: Snapshot) -> Decisions:
        assert self._process and self._process.stdin
        with contextlib.suppress(OSError):  # reading finds out that it has died
            self._process.stdin.write(msgspec.json.encode(snapshot) + b"\n")
            self._process.stdin.flush()
        if (answer := self._read(self._timeout)).error:
            raise PolicyFailed(answer.error)
        return answer.decisions

    def take_output(self) -> str:
        output, self._output = self._output, ""
        return output

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            with contextlib.suppress(OSError), process:
                process.kill()

    def _read(self, seconds: float) -> Answer:
        assert self._process and self._process.stdout
        file, line, deadline = self._process.stdout.fileno(), b"", time.monotonic() + seconds
        poll = select.poll()
        poll.register(file, select.POLLIN)
        while not line.endswith(b"\n"):
            if not poll.poll(1000 * max(0, deadline - time.monotonic())):
                raise PolicyLost(f"it did not answer within {seconds:g} s")
            if not (data := os.read(file, 1 << 16)):
                raise PolicyLost("its process has ended")
            line += data
        answer = msgspec.json.decode(line, type=Answer)
        self._output += answer.output
        return answer
