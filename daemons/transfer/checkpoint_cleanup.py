"""Deleting what a job left at its `checkpoint_destination`, by the administrator's program.

All but the reading of the map file is done with the rights of the job's owner.
"""

import contextlib
import os
import shutil
from pathlib import Path
from urllib.parse import unquote

from minicondor.classad import ClassAd, parseOne
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.files.plan import Target, TransferPlan
from minicondor.files.spool import JobSpool
from minicondor.model.safe_open import safe_open_nonblocking

from ..host.interface import Host
from ..host.process_families import CannotStart, ProcessSpec, run_with_timeout
from .plugins import plugin_environment
from .remote_checkpoint import MANIFEST, MAX_FILE_SIZE, TURNS, job_folder, read_manifest
from .user_files import UserFiles

LOCALLY_MOUNTED = "cleanup_locally_mounted_checkpoint"
"""HTCondor ships a program of this name. Here it is built in."""


async def delete_checkpoints(host: Host, config: Config, files: UserFiles, spool: JobSpool) -> None:
    """Raises if a file may be left. A second call goes on where the first one stopped."""
    job = await files.do(_read_ad, spool.job_ad)
    url = TransferPlan(job).checkpoint_destination
    mapfile = config.path("CHECKPOINT_DESTINATION_MAPFILE")
    if not (command := await host.disk.run_blocking(lambda: _command_for(url, mapfile))):
        return
    if command[0] == LOCALLY_MOUNTED:
        await files.do(_delete_locally, command, Target(url, job_folder(job)).url or "")
        return
    program = str(config.path("LIBEXEC") / command[0])
    environment, errors = plugin_environment(host, files.user), f"{spool.path}/cleanup.err"
    timeout = config.real("SCHEDD_CHECKPOINT_CLEANUP_TIMEOUT")
    progress = Path(spool.path, "cleanup.count")  # its size is the number of deleted files
    for path in await files.do(_undeleted, spool, progress):
        turn, _, name = path.partition("/")
        folder = Target(url, f"{job_folder(job)}/{turn}").url or ""
        arguments = [*command[1:], "-from", folder, "-delete", name, "-jobad", spool.job_ad]
        spec = ProcessSpec(program, arguments, environment, spool.path, files.user, stderr=errors)
        try:
            exited = await run_with_timeout(host.families, spec, timeout)
        except CannotStart as error:
            raise MinicondorError(f"{program} cannot be run: {error}") from None
        if not exited or exited.shell_status:
            how = f"ended with status {exited.shell_status}" if exited else "took too long"
            raise MinicondorError(f"{program} {how}; see {errors}")
        await files.do(_count_one, progress)


def _read_ad(path: str) -> ClassAd:
    with open(path, errors="surrogateescape", opener=safe_open_nonblocking) as file:
        return parseOne(file.read(MAX_FILE_SIZE))


def _command_for(url: str, mapfile: Path) -> list[str]:
    """That of the longest prefix that fits."""
    commands: dict[str, list[str]] = {}
    with contextlib.suppress(FileNotFoundError):
        for number, line in enumerate(mapfile.read_text("utf-8-sig", "replace").splitlines(), 1):
            match line.split():
                case ["*", prefix, command]:
                    commands[prefix] = command.replace("\\0", prefix).split(",")
                case [first, *_] if not first.startswith("#"):
                    form = "`* URL_PREFIX PROGRAM,ARGUMENT,...`"
                    raise MinicondorError(f"{mapfile}, line {number}: write {form}")
    fitting = filter(f"{url}/".startswith, commands)
    return commands.get(max(fitting, key=len, default=""), [])


def _delete_locally(command: list[str], url: str) -> None:
    flags = dict(zip(command[1::2], command[2::2], strict=False))
    if not ("-prefix" in flags and "-path" in flags and url.startswith(flags["-prefix"])):
        raise MinicondorError(f"{LOCALLY_MOUNTED} needs `,-prefix,\\0,-path,FOLDER` after it")
    os.stat(flags["-path"])  # if it is not mounted, try again later
    top = f"{flags['-path']}/{unquote(url.removeprefix(flags['-prefix']).partition('?')[0])}"
    for turn in TURNS:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(f"{top}/{turn}")
    with contextlib.suppress(OSError):
        os.rmdir(top)


def _undeleted(spool: JobSpool, progress: Path) -> list[str]:
    manifest = (saved := spool.checkpoint()) and read_manifest(f"{saved}/{MANIFEST}")
    done = progress.stat().st_size if progress.exists() else 0
    return manifest.uploaded()[done:] if manifest else []


def _count_one(progress: Path) -> None:
    with open(progress, "ab", opener=safe_open_nonblocking) as file:
        file.write(b".")
