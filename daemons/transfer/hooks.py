"""Job hooks: the administrator's programs around a run. Each reads the job's ad on its input."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import trio

from minicondor.classad import ClassAd, ClassAdException, parseOne
from minicondor.config import Config
from minicondor.model.jobs import HoldCode
from minicondor.model.safe_open import safe_open_nonblocking
from minicondor.wire.runs import Evicted, Failed

from ..host.interface import Host
from ..host.process_families import CannotStart, ProcessSpec, run_with_timeout
from .user_files import UserFiles

SHADOW_HOOKS = ("SHADOW_PREPARE_JOB",)
STARTER_HOOKS = ("PREPARE_JOB_BEFORE_TRANSFER", "PREPARE_JOB", "UPDATE_JOB_INFO", "JOB_EXIT")
FIRST_RETRY_STATUS = 300
"""From this status on, a hook sends the job back to the queue rather than holding it."""
_MAX_OUTPUT_BYTES = 1 << 20
_MAX_MESSAGE_LENGTH = 1500


def configured_hooks(
    config: Config, job: ClassAd, daemon: str, names: Sequence[str]
) -> dict[str, str]:
    """The programs of the first keyword that has any: the forced one, the job's, the default."""
    for keyword in (
        config.get(f"{daemon}_JOB_HOOK_KEYWORD"),
        job.text("HookKeyword"),
        config.get(f"{daemon}_DEFAULT_JOB_HOOK_KEYWORD"),
    ):
        if keyword and keyword.isidentifier():
            paths = {name: config.get(f"{keyword}_HOOK_{name}") for name in names}
            if found := {name: path for name, path in paths.items() if path}:
                return found
    return {}


class HookResult(NamedTuple):
    changes: ClassAd
    status: int
    message: str

    def ending(self, code: HoldCode) -> Evicted | Failed | None:
        if self.status >= FIRST_RETRY_STATUS:
            return Evicted(self.message, code, self.status)
        return Failed(code, self.status, self.message) if self.status else None


class HookRunner(NamedTuple):
    host: Host
    config: Config
    files: UserFiles
    folder: str
    """Where hooks run. Their input and output pass through files beside it."""
    environment: Mapping[str, str]

    async def run(self, name: str, program: str, job: ClassAd, *arguments: str) -> HookResult:
        paths = [f"{self.folder}.hook.{name}.{ending}" for ending in ("in", "out", "err")]
        stdin, stdout, stderr = paths
        user, timeout = self.files.user, self.config.real("JOB_HOOK_TIMEOUT")
        spec = ProcessSpec(
            program, arguments, self.environment, self.folder, user, stdin, stdout, stderr
        )
        try:
            await self.files.do(_write, stdin, job.printOld())
            exited = await run_with_timeout(self.host.families, spec, timeout)
        except (CannotStart, OSError) as error:
            return HookResult(ClassAd(), 1, f"The hook {name} cannot be run: {error}")
        finally:
            with trio.CancelScope(shield=True):
                _, output, errors = await self.files.do(_take, paths)
        changes = ClassAd()
        for line in output.splitlines():
            with contextlib.suppress(ClassAdException):
                changes.update(parseOne(line))
        status = 1 if exited is None else exited.shell_status
        if exited and not exited.signal and changes.integer("HookStatusCode", -1) >= 0:
            status = changes.integer("HookStatusCode", 0)
        message = changes.text("HookStatusMessage", "")
        if status:
            how = f"failed with status {status}" if exited else "was stopped (JOB_HOOK_TIMEOUT)"
            why = message or errors.strip().rpartition("\n")[2] or "it gave no reason"
            message = f"The hook {name} {how}: {why}"
            self.host.log.info(f"{program}: {message}")
        return HookResult(changes, status, message[:_MAX_MESSAGE_LENGTH])


def _write(path: str, text: str) -> None:
    with open(path, "w", errors="surrogateescape", opener=safe_open_nonblocking) as file:
        file.write(text)


def _take(paths: list[str]) -> list[str]:
    """Read the files, and remove them."""
    texts = dict.fromkeys(paths, "")
    for path in paths:
        with (
            contextlib.suppress(OSError),
            open(path, errors="surrogateescape", opener=safe_open_nonblocking) as file,
        ):
            os.unlink(path)
            texts[path] = file.read(_MAX_OUTPUT_BYTES)
    return list(texts.values())
