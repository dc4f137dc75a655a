"""The rule for jobs that run in a container."""

import os

from minicondor.submit.job import Attributes, Job

_REGISTRIES = ("docker", "oras", "library")
_SYSTEM_FOLDERS = ("/bin/", "/sbin/", "/usr/")


def container(job: Job) -> Attributes:
    universe = job.universe()
    docker, image = job.unquoted("docker_image"), job.unquoted("container_image")
    if docker and image:
        raise job.error("docker_image", "give either docker_image or container_image, not both")
    if (docker or image) and universe in ("local", "scheduler"):
        raise job.error("universe", f"a job of the {universe} universe cannot run in a container")
    if universe == "docker":
        if not docker:
            raise job.error("universe", "the docker universe needs `docker_image = NAME`")
        return {"WantDocker": True, "DockerImage": docker}
    if docker:
        return {"WantContainer": True, "WantDockerImage": True, "DockerImage": docker}
    if not image:
        if universe == "container":
            raise job.error("universe", "the container universe needs `container_image = IMAGE`")
        return {}
    scheme, _, path = image.partition("://")
    kind = "SIF" if image.endswith(".sif") else "SandboxImage"
    attributes: Attributes = {
        "WantContainer": True,
        "WantDockerImage" if scheme == "docker" else f"Want{kind}": True,
        "ContainerImage": image,
        "ContainerImageSource": scheme if path else "local",
    }
    if sent := image_to_send(job):
        attributes["ContainerImage"] = os.path.basename(sent)
        attributes["ContainerImageFullPath"] = sent
        attributes["ContainerImageSource"] = scheme if path else "cedar"
    return attributes


def is_in_image(job: Job, executable: str) -> bool:
    """Whether the image has the executable, for a job that gives no `transfer_executable`.

    HTCondor 23 takes every absolute path to be the image's, and later versions none. This rule
    serves files written for either: a host's system program seldom runs in another image.
    """
    if not (executable.startswith("/") and job.has_image()):
        return False
    if job.config.boolean("SUBMIT_CONTAINER_NEVER_XFER_ABSOLUTE_CMD"):
        return True
    if job.folder != "/" and executable.startswith(f"{job.folder}/"):
        return False
    is_missing = job.should_check(executable) and job.files.size(executable) is None
    return is_missing or executable.startswith(_SYSTEM_FOLDERS)


def image_to_send(job: Job) -> str | None:
    """The image, if it travels with the input files."""
    image = job.unquoted("container_image")
    if not image or image.partition("://")[0] in _REGISTRIES:
        return None
    shared = image.startswith(tuple(job.config.words("CONTAINER_SHARED_FS")))
    if shared or job.boolean("transfer_container") is False:
        return None
    if image.startswith("/") and job.files.size(image) is None:
        job.warn("container_image", "no such image is here, so the execute host must have it")
        return None
    return image.rstrip("/")
