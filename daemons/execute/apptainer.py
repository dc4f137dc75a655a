"""Apptainer and Singularity. A container of theirs is just more processes of the job's family."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.accounts import Account

from ..host.interface import Host
from ..host.process_families import NOT_INSTALLED
from .container_spec import SYSTEM_FOLDERS, ContainerSpec, trial_spec

APPTAINER_ERROR_STATUS = 255
COMMAND_TIMEOUT = 120.0
# A user namespace comes first, because only then can the job's user join the container.
_NAMESPACE_FLAGS = ("--userns", "")
_IMAGE_FOLDERS = ("dev", "etc", "proc", "sys", "tmp", "var/tmp")


class Apptainer(NamedTuple):
    program: str
    flags: Sequence[str]

    @classmethod
    def of(cls, slot: ClassAd, user: Account, *, for_folder: bool) -> "Apptainer | None":
        if not (program := slot.text("SingularityProgram")):
            return None
        flags = slot.text("SingularityFlags", "")
        if not for_folder:
            flags = slot.text("SingularitySifFlags", flags)
            flags = slot.text("SingularityUsersSifFlags", flags) if user.uid else flags
        return cls(program, flags.split())

    def arguments(self, spec: ContainerSpec, extra: Sequence[str] = ()) -> list[str]:
        return [
            *("--silent", "exec" if spec.program else "run", *self.flags),
            *("--containall", "--no-home", "--no-eval", f"--pwd={spec.folder}"),
            *(mount.flag for mount in spec.mounts),
            *["--nv"] * bool(spec.gpus),
            *extra,
            *filter(None, (spec.image, spec.program)),
            *spec.arguments,
        ]

    def environment(self, spec: ContainerSpec, scratch: str) -> dict[str, str]:
        """The runtime's environment. It passes on the job's variables, which have a prefix."""
        brand = "APPTAINER" if "apptainer" in os.path.realpath(self.program) else "SINGULARITY"
        own = {name: text for name, text in os.environ.items() if name.lower().endswith("_proxy")}
        own |= {"PATH": _search_path(self.program)}
        own |= {f"{brand}_{name}DIR": f"{scratch}/.apptainer" for name in ("CACHE", "CONFIG")}
        own |= {f"{brand}_TMPDIR": scratch, "HOME": scratch}
        # They pass through a shell script, and one name that it refuses would lose them all.
        names = (name for name in spec.environment if name.isascii() and name.isidentifier())
        return own | {f"{brand}ENV_{name}": spec.environment[name] for name in names}


async def probe(host: Host, config: Config) -> dict[str, object]:
    """The slot attributes that say what worked."""
    why = "SINGULARITY is empty"
    for name in config.words("SINGULARITY"):
        version = await host.families.run_command(
            [name, "--version"], host.accounts.own, COMMAND_TIMEOUT
        )
        if version.status == NOT_INSTALLED:
            why = f"{' or '.join(config.words('SINGULARITY'))} is not installed"
        elif version.status:
            return {"SingularityOfflineReason": f"{name}: {version.error_line}"}
        else:
            found = await _probe_images(host, config, shutil.which(name) or name)
            return {"SingularityVersion": version.output.strip(), **found}
    return {"SingularityOfflineReason": why}


async def _probe_images(host: Host, config: Config, program: str) -> dict[str, object]:
    folder, own = config.path("SPOOL") / "trial_image", host.accounts.own
    sif, extra = f"{folder}.sif", config.text("SINGULARITY_EXTRA_ARGUMENTS").split()
    errors = []

    async def works(user: Account, *arguments: str) -> bool:
        command = ["env", f"PATH={_search_path(program)}", program, *arguments]
        if (result := await host.families.run_command(command, user, COMMAND_TIMEOUT)).status:
            errors.append(result.error_line)
        return not result.status

    async def working_flags(user: Account, image: str, choices: Sequence[str]) -> str | None:
        for flags in choices:
            trial = Apptainer(program, flags.split()).arguments(trial_spec(image), extra)
            if await works(user, *trial):
                return flags
        return None

    await host.disk.run_blocking(lambda: _make_empty_image(folder))
    if (flags := await working_flags(own, str(folder), _NAMESPACE_FLAGS)) is None:
        return {"SingularityOfflineReason": f"{program}: {errors[0]}"}
    found: dict[str, object] = {"SingularityProgram": program, "SingularityFlags": flags}
    found |= dict.fromkeys(("HasSingularity", "HasSandboxImage", "HasContainer"), True)
    choices = flags, f"{flags} --unsquash".strip()
    built = await works(own, "--silent", "build", "--force", sif, str(folder))
    if not built or (sif_flags := await working_flags(own, sif, choices)) is None:
        return found | {"SingularityOfflineReason": f"no SIF file runs: {errors[-1]}"}
    found |= {"HasSIF": True, "HasDockerURL": True, "SingularitySifFlags": sif_flags}
    # Root may be the only one who can open /dev/fuse.
    if own.uid == 0 and (nobody := host.accounts.find("nobody")):
        found["SingularityUsersSifFlags"] = await working_flags(nobody, sif, choices) or choices[-1]
    return found


def _search_path(program: str) -> str:
    """A runtime from conda finds its tools beside itself."""
    return f"{os.path.dirname(program)}:{os.environ.get('PATH', os.defpath)}"


def _make_empty_image(folder: Path) -> None:
    for name in (*_IMAGE_FOLDERS, *(path.lstrip("/") for path in SYSTEM_FOLDERS)):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name in ("passwd", "group"):
        (folder / "etc" / name).touch()
