"""A run's scratch folder, and getting the job's files into it and out of it."""

import os
import shutil
from collections.abc import Callable
from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.wire.briefs import StarterBrief
from minicondor.wire.runs import Failed, Milestone, RunJob

from ..core.host import Host
from .shadow_line import ShadowLine


class NoSandbox(Exception):
    """This host cannot make a sandbox, which is no fault of the job's."""


class TransferFailed(Exception):
    def __init__(self, ending: Failed) -> None:
        self.ending = ending


class Places(NamedTuple):
    """Where the job finds things."""

    folder: str
    executable: str
    stdin: str
    stdout: str
    stderr: str


class Sandbox:
    def __init__(
        self, host: Host, config: Config, brief: StarterBrief, request: RunJob, serial: int
    ) -> None:
        self.path = f"{brief.scratch}/dir_{serial}"
        self._host = host
        self._brief = brief
        home = request.ad.text("Iwd", "/")
        names = (request.ad.text(name) or os.devnull for name in ("Cmd", "In", "Out", "Err"))
        self.places = Places(home, *(os.path.join(home, name) for name in names))

    async def prepare(
        self, job: ClassAd, shadow: ShadowLine, note: Callable[[Milestone], None]
    ) -> None:
        ads = {".job.ad": job.printOld(), ".machine.ad": self._brief.slot.printOld()}

        def make() -> None:
            os.mkdir(self.path, 0o700)
            for name, text in ads.items():
                with open(f"{self.path}/{name}", "x", errors="surrogateescape") as file:
                    file.write(text)

        try:
            await self._host.disk.work_as(self._brief.account, make)
        except OSError as error:
            raise NoSandbox(f"cannot make the sandbox {self.path}: {error.strerror}") from None

    async def deliver(
        self, job: ClassAd, shadow: ShadowLine, note: Callable[[Milestone], None]
    ) -> None:
        """The job ran in its own folder, so its outputs are in place."""

    def statistics(self) -> dict[str, float]:
        return {}

    async def remove(self) -> None:
        await self._host.disk.work_as(self._brief.account, lambda: shutil.rmtree(self.path, True))
