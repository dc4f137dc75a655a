"""Containers"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "SINGULARITY",
        Kind.WORDS,
        "apptainer, singularity",
        "The program for `container_image`: the first of these that is installed.",
    ),
    Knob("SINGULARITY_EXTRA_ARGUMENTS", Kind.TEXT, None, "More flags for `apptainer exec`."),
    Knob(
        "SINGULARITY_BIND_EXPR",
        Kind.EXPRESSION,
        None,
        "Gives a list of `SOURCE[:TARGET[:ro]]` to mount in a job's Apptainer container.",
    ),
    Knob(
        "SINGULARITY_TARGET_DIR",
        Kind.TEXT,
        None,
        "Where the sandbox is mounted in Apptainer, unless the job sets `container_target_dir`.",
    ),
    Knob(
        "DOCKER",
        Kind.WORDS,
        "docker, podman",
        "The program for `docker_image`: the first of these that works.",
    ),
    Knob("DOCKER_EXTRA_ARGUMENTS", Kind.TEXT, None, "More flags for `docker create`."),
    Knob(
        "DOCKER_NETWORKS",
        Kind.WORDS,
        None,
        "What `docker_network_type` may name besides `none`, `host` and `nat`.",
    ),
)
