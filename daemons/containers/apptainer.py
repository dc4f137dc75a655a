"""Apptainer and Singularity. A container of theirs is just more processes of the job's family."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.config import Config

from ..core.families import NOT_INSTALLED, Answer
from ..core.host import Host
from .contents import Contents, trial_contents

OWN_FAILURE = 255
PATIENCE = 120.0
# A user namespace comes first, because only then can the job's user join the container.
_WAYS: Sequence[list[str]] = (["--userns"], [])
_SKELETON = ("dev", "etc", "proc", "sys", "tmp", "var/tmp", "usr", "bin", "lib", "lib64", "nix")


class Apptainer(NamedTuple):
    program: str
    flags: Sequence[str]
    sif_flags: Sequence[str] = ()
    """Added for an image that is a file."""

    @classmethod
    def of(cls, slot: ClassAd) -> "Apptainer | None":
        if not (program := slot.text("SingularityProgram")):
            return None
        return cls(program, *(slot.text(f"Singularity{n}Flags", "").split() for n in ("", "Sif")))

    def arguments(self, contents: Contents, extra: Sequence[str] = ()) -> list[str]:
        return [
            *("--silent", "exec" if contents.program else "run", *self.flags),
            *(() if os.path.isdir(contents.image) else self.sif_flags),
            *("--containall", "--no-home", "--no-eval", f"--pwd={contents.folder}"),
            *(mount.flag for mount in contents.mounts),
            *["--nv"] * bool(contents.gpus),
            *extra,
            *filter(None, (contents.image, contents.program)),
            *contents.arguments,
        ]

    def environment(self, contents: Contents, scratch: str) -> dict[str, str]:
        """The runtime's own. The job's variables ride along under a prefix."""
        brand = "APPTAINER" if "apptainer" in os.path.realpath(self.program) else "SINGULARITY"
        own = {name: text for name, text in os.environ.items() if name.lower().endswith("_proxy")}
        own |= {"PATH": f"{os.path.dirname(self.program)}:{os.environ.get('PATH', os.defpath)}"}
        own |= {f"{brand}_{name}DIR": f"{scratch}/.apptainer" for name in ("CACHE", "CONFIG")}
        own |= {f"{brand}_TMPDIR": scratch, "HOME": scratch}
        return own | {f"{brand}ENV_{name}": text for name, text in contents.environment.items()}


async def probe(host: Host, config: Config) -> dict[str, object]:
    """The slot attributes that say what worked."""
    why = "SINGULARITY is empty"
    for name in config.words("SINGULARITY"):
        version = await host.families.ask([name, "--version"], host.accounts.own, PATIENCE)
        if version.status == NOT_INSTALLED:
            why = f"{' or '.join(config.words('SINGULARITY'))} is not installed"
        elif version.status:
            return {"SingularityOfflineReason": f"{name}: {version.complaint}"}
        else:
            found = await _try_out(host, config, shutil.which(name) or name)
            return {"SingularityVersion": version.output.strip(), **found}
    return {"SingularityOfflineReason": why}


async def _try_out(host: Host, config: Config, program: str) -> dict[str, object]:
    folder = config.path("SPOOL") / "trial_image"
    sif, extra = f"{folder}.sif", config.text("SINGULARITY_EXTRA_ARGUMENTS").split()

    async def ask(*arguments: str) -> Answer:
        path = Apptainer(program, ()).environment(Contents("", ""), "")["PATH"]
        command = ["env", f"PATH={path}", program, *arguments]
        return await host.families.ask(command, host.accounts.own, PATIENCE)

    async def run(runtime: Apptainer, image: str) -> Answer:
        return await ask(*runtime.arguments(trial_contents(image), extra))

    await host.disk.own_work(lambda: _make_empty_image(folder))
    complaints = []
    for flags in _WAYS:
        if not (answer := await run(Apptainer(program, flags), str(folder))).status:
            break
        complaints.append(answer.complaint)
    else:
        return {"SingularityOfflineReason": f"{program}: {complaints[0]}"}
    found: dict[str, object] = {"SingularityProgram": program, "SingularityFlags": " ".join(flags)}
    found |= dict.fromkeys(("HasSingularity", "HasSandboxImage", "HasContainer"), True)
    if not (answer := await ask("--silent", "build", "--force", sif, str(folder))).status:
        for more in ([], ["--unsquash"]):
            if not (answer := await run(Apptainer(program, flags, more), sif)).status:
                found |= {"HasSIF": True, "HasDockerURL": True}
                return found | {"SingularitySifFlags": " ".join(more)}
    return found | {"SingularityOfflineReason": f"no SIF file runs: {answer.complaint}"}


def _make_empty_image(folder: Path) -> None:
    for name in _SKELETON:
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name in ("passwd", "group"):
        (folder / "etc" / name).touch()
