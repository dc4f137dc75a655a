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
from .container_spec import ContainerSpec, trial_spec

APPTAINER_ERROR_STATUS = 255
COMMAND_TIMEOUT = 120.0
# A user namespace comes first, because only then can the job's user join the container.
_WAYS = ("--userns", "")
_SKELETON = ("dev", "etc", "proc", "sys", "tmp", "var/tmp", "usr", "bin", "lib", "lib64", "nix")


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

    def arguments(self, contents: ContainerSpec, extra: Sequence[str] = ()) -> list[str]:
        return [
            *("--silent", "exec" if contents.program else "run", *self.flags),
            *("--containall", "--no-home", "--no-eval", f"--pwd={contents.folder}"),
            *(mount.flag for mount in contents.mounts),
            *["--nv"] * bool(contents.gpus),
            *extra,
            *filter(None, (contents.image, contents.program)),
            *contents.arguments,
        ]

    def environment(self, contents: ContainerSpec, scratch: str) -> dict[str, str]:
        """The runtime's own. The job's variables ride along under a prefix."""
        brand = "APPTAINER" if "apptainer" in os.path.realpath(self.program) else "SINGULARITY"
        own = {name: text for name, text in os.environ.items() if name.lower().endswith("_proxy")}
        own |= {"PATH": _search_path(self.program)}
        own |= {f"{brand}_{name}DIR": f"{scratch}/.apptainer" for name in ("CACHE", "CONFIG")}
        own |= {f"{brand}_TMPDIR": scratch, "HOME": scratch}
        # They pass through a shell script, and one name that it refuses would lose them all.
        names = (name for name in contents.environment if name.isascii() and name.isidentifier())
        return own | {f"{brand}ENV_{name}": contents.environment[name] for name in names}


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
            found = await _try_out(host, config, shutil.which(name) or name)
            return {"SingularityVersion": version.output.strip(), **found}
    return {"SingularityOfflineReason": why}


async def _try_out(host: Host, config: Config, program: str) -> dict[str, object]:
    folder, own = config.path("SPOOL") / "trial_image", host.accounts.own
    sif, extra = f"{folder}.sif", config.text("SINGULARITY_EXTRA_ARGUMENTS").split()
    complaints = []

    async def works(user: Account, *arguments: str) -> bool:
        command = ["env", f"PATH={_search_path(program)}", program, *arguments]
        if (answer := await host.families.run_command(command, user, COMMAND_TIMEOUT)).status:
            complaints.append(answer.error_line)
        return not answer.status

    async def first_way(user: Account, image: str, ways: Sequence[str]) -> str | None:
        for flags in ways:
            trial = Apptainer(program, flags.split()).arguments(trial_spec(image), extra)
            if await works(user, *trial):
                return flags
        return None

    await host.disk.run_blocking(lambda: _make_empty_image(folder))
    if (flags := await first_way(own, str(folder), _WAYS)) is None:
        return {"SingularityOfflineReason": f"{program}: {complaints[0]}"}
    found: dict[str, object] = {"SingularityProgram": program, "SingularityFlags": flags}
    found |= dict.fromkeys(("HasSingularity", "HasSandboxImage", "HasContainer"), True)
    ways = flags, f"{flags} --unsquash".strip()
    built = await works(own, "--silent", "build", "--force", sif, str(folder))
    if not built or (sif_flags := await first_way(own, sif, ways)) is None:
        return found | {"SingularityOfflineReason": f"no SIF file runs: {complaints[-1]}"}
    found |= {"HasSIF": True, "HasDockerURL": True, "SingularitySifFlags": sif_flags}
    # Root may be the only one who can open /dev/fuse.
    if own.uid == 0 and (nobody := host.accounts.find("nobody")):
        found["SingularityUsersSifFlags"] = await first_way(nobody, sif, ways) or ways[-1]
    return found


def _search_path(program: str) -> str:
    """A runtime from conda finds its tools beside itself."""
    return f"{os.path.dirname(program)}:{os.environ.get('PATH', os.defpath)}"


def _make_empty_image(folder: Path) -> None:
    for name in _SKELETON:
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name in ("passwd", "group"):
        (folder / "etc" / name).touch()
