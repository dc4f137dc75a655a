"""Docker and Podman.

Podman is told to leave cgroups alone, so its container stays in the job's own. Docker's daemon
makes one elsewhere, and must be told the limits.
"""

import io
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.accounts import Account

from ..host.interface import Host
from ..host.process_families import NOT_INSTALLED, CommandResult, Limits
from .container_spec import ContainerSpec, trial_spec

COMMAND_TIMEOUT = 120.0
TRIAL_IMAGE = "localhost/minicondor-trial"
_DEFAULT_SOCKET = Path("/var/run/docker.sock")
"""A daemon elsewhere is used only if DOCKER was set."""
_REFERENCE = re.compile(r"[A-Za-z0-9][\w.:@/-]*", re.ASCII)
_ENV_FILE_LINE = re.compile(r"\w[\w.%-]*=[^\n\r\ud800-\udfff]*", re.ASCII)
_MAX_ENV_FILE_LINE = 65_000
_READS_LOCAL_FILES = re.compile(r"(dir|oci|sif|tarball|ostree|\w+-(archive|storage|daemon)):")


class Engine(NamedTuple):
    program: str
    is_podman: bool
    has_init: bool = True

    @classmethod
    def of(cls, slot: ClassAd) -> "Engine | None":
        if not (program := slot.text("DockerProgram")):
            return None
        podman = _is_podman(slot.text("DockerVersion", ""))
        return cls(program, podman, slot.boolean("DockerHasInit", False))

    async def run(
        self, host: Host, *arguments: str, seconds: float = COMMAND_TIMEOUT
    ) -> CommandResult:
        return await host.families.run_command(
            [self.program, *arguments], host.accounts.own, seconds
        )

    def create_flags(
        self, spec: ContainerSpec, user: Account, limits: Limits, is_root: bool
    ) -> list[str]:
        """The flags of `create` or `run`, but for the environment: `ps` shows flags to all."""
        flags = ["--cap-drop=all", "--security-opt=no-new-privileges", *["--init"] * self.has_init]
        flags += (f"--workdir={spec.folder}", *(mount.flag for mount in spec.mounts))
        # SELinux would deny it the mounts, and labelling them would change users' own folders.
        flags += ("--security-opt=label=disable", "--stop-timeout=0")
        flags.append(f"--user={user.uid}:{user.gid}")
        if self.is_podman:
            flags += ["--cgroups=disabled", *["--userns=keep-id"] * (not is_root)]
            return flags + [f"--device=nvidia.com/gpu={gpu}" for gpu in spec.gpus]
        flags += (f"--group-add={group}" for group in user.groups)
        if spec.gpus:
            flags.append(f'--gpus="device={",".join(spec.gpus)}"')
        return flags + _limit_flags(limits)

    def remove_command(self, container: str) -> list[str]:
        """It is immediate, since the container has --stop-timeout=0."""
        return [self.program, "rm", "--force", "--volumes", container]


def fits_env_file(name: str, value: str) -> bool:
    """The format has no quoting, and its readers refuse a long line or one that is not UTF-8."""
    line = f"{name}={value}"
    return bool(_ENV_FILE_LINE.fullmatch(line)) and len(line.encode()) < _MAX_ENV_FILE_LINE


def is_reference(image: str) -> bool:
    """The engine may run as root, so an image's name must not be a flag or a path."""
    return bool(_REFERENCE.fullmatch(image)) and not _READS_LOCAL_FILES.match(image)


async def probe(host: Host, config: Config) -> dict[str, object]:
    """The slot attributes that say what worked."""
    names, errors = config.words("DOCKER"), []
    for name in names:
        version = await Engine(name, False).run(host, "--version")
        if version.status == NOT_INSTALLED:
            continue
        engine = Engine(name, _is_podman(version.output))
        if not (engine.is_podman or names != Config().words("DOCKER") or _DEFAULT_SOCKET.exists()):
            errors.append(f"{name}: there is no {_DEFAULT_SOCKET}")
            continue
        result = version if version.status else await _import_trial_image(host, config, engine)
        for has_init in () if result.status else (True, False):
            result = await _run_trial(host, config, engine._replace(has_init=has_init))
            if not result.status:
                return {
                    **dict.fromkeys(("HasDocker", "HasDockerURL", "HasContainer"), True),
                    "DockerProgram": shutil.which(name) or name,
                    "DockerVersion": version.output.strip(),
                    "DockerHasInit": has_init,
                }
        errors.append(f"{name}: {result.error_line}")
    absent = f"{' or '.join(names)} is not installed" if names else "DOCKER is empty"
    return {"DockerOfflineReason": "; ".join(errors) or absent}


def extra_flags(config: Config) -> Sequence[str]:
    return config.text("DOCKER_EXTRA_ARGUMENTS").split()


async def _import_trial_image(host: Host, config: Config, engine: Engine) -> CommandResult:
    if not (result := await engine.run(host, "image", "inspect", TRIAL_IMAGE)).status:
        return result
    archive = config.path("SPOOL") / "trial_image.tar"
    await host.disk.run_blocking(lambda: _write_empty_image(archive))
    return await engine.run(host, "import", str(archive), TRIAL_IMAGE)


async def _run_trial(host: Host, config: Config, engine: Engine) -> CommandResult:
    spec, own = trial_spec(TRIAL_IMAGE), host.accounts.own
    flags = ["--rm", "--pull=never", "--network=none", *extra_flags(config)]
    flags += engine.create_flags(spec, own, Limits(), own.uid == 0)
    return await engine.run(host, "run", *flags, TRIAL_IMAGE, spec.program, *spec.arguments)


def _write_empty_image(path: Path) -> None:
    import tarfile  # here, so that it slows no pool's start

    with tarfile.open(path, "w") as archive:
        archive.addfile(tarfile.TarInfo("empty"), io.BytesIO())


def _limit_flags(limits: Limits) -> list[str]:
    flags: list[str] = []
    if memory := limits.memory_mib:
        flags += f"--memory={memory}m", f"--memory-swap={memory + limits.swap_mib}m"
    if limits.cpus:
        flags.append(f"--cpu-shares={min(1024 * limits.cpus, 262144)}")
        flags += [f"--cpus={limits.cpus}"] * limits.cpus_are_cap
    return flags + [f"--pids-limit={limits.processes}"] * bool(limits.processes)


def _is_podman(version: str) -> bool:
    return "podman" in version.lower()
