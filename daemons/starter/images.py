"""Which image a job wants, and how its folders and command look from inside."""

import os
from collections.abc import Sequence

from minicondor.classad import ClassAd

from ..execute.container_spec import ContainerSpec, Mount
from ..host.process_families import ProcessSpec, is_within
from .job_command import gpus_of
from .sandbox import Sandbox

_BROUGHT_IN = "/.minicondor"


def image_of(job: ClassAd, sandbox: Sandbox) -> str | None:
    """A URL, or a path on this host."""
    if name := job.text("DockerImage"):
        return f"docker://{name.removeprefix('docker://')}"
    if not (image := job.text("ContainerImage") or job.text("SingularityImage")):
        return None
    if sandbox.places.folder != sandbox.path:
        image = job.text("ContainerImageFullPath") or image
    return image if "://" in image else os.path.join(sandbox.places.folder, image)


def container_spec_of(
    job: ClassAd, slot: ClassAd, launch: ProcessSpec, image: str, sandbox: str, target: str
) -> ContainerSpec:
    """The sandbox appears at `target`. `launch` is how the job would run with no container."""

    def inside(text: str) -> str:
        return target + text[len(sandbox) :] if is_within(text, sandbox) else text

    hidden: Sequence[str] = launch.private.hidden if launch.private else ()
    mounts = [*(Mount(sandbox + path, path) for path in hidden), Mount(sandbox, target)]
    if launch.folder != sandbox and launch.folder not in ("/", *hidden):
        mounts.append(Mount(launch.folder, launch.folder))
    program = inside(launch.executable)
    if job.boolean("InteractiveJob"):
        program = launch.executable
    elif not job.boolean("TransferExecutable", True):
        program = job.text("Cmd", "")
    elif not any(is_within(launch.executable, mount.source) for mount in mounts):
        program = f"{_BROUGHT_IN}/{os.path.basename(program)}"
        mounts.append(Mount(launch.executable, program, read_only=True))
    return ContainerSpec(
        image,
        program,
        launch.arguments,
        inside(launch.folder),
        {name: inside(text) for name, text in launch.environment.items()},
        sorted(mounts, key=lambda mount: mount.target),
        gpus_of(slot, in_full=True),
    )


def make_private_folders(launch: ProcessSpec, contents: ContainerSpec) -> None:
    """And within them the places where other things are mounted, which no runtime makes there."""
    if private := launch.private:
        below = [m.target for m in contents.mounts if private.hides(m.target) and not m.read_only]
        for path in (*private.hidden, *below):
            os.makedirs(private.store + path, exist_ok=True)
