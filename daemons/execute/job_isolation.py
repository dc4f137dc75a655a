"""The knobs that confine jobs, read the same way by the startd and the starter."""

import os
import re

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.words import split_list

TEMPORARY_FOLDERS = ("/tmp", "/var/tmp")
_EXPRESSION = re.compile(r'["(?=<>]|^(true|false)$', re.IGNORECASE)


def limits_memory(config: Config) -> bool:
    knob = "CGROUP_MEMORY_LIMIT_POLICY"
    if (policy := config.text(knob).strip('"').lower()) not in ("hard", "none"):
        raise config.error(knob, f"{knob} is {policy!r}; it must be hard or none")
    return policy == "hard"


def mount_under_scratch(config: Config, job: ClassAd) -> list[str]:
    """MOUNT_UNDER_SCRATCH is a list of folders, or an expression over the job that gives one."""
    knob = "MOUNT_UNDER_SCRATCH"
    value: object = config.text(knob)
    if _EXPRESSION.search(config.text(knob)) and (rule := config.expression(knob)) is not None:
        value = rule.eval(job)
    if value is True:
        value = ",".join(TEMPORARY_FOLDERS)
    if not isinstance(value, str):
        return []
    folders = [os.path.normpath(word) for word in split_list(value)]
    if wrong := [path for path in folders if path[0] != "/" or not path.strip("/")]:
        raise config.error(knob, f"{knob} names {wrong[0]}; give absolute paths other than /")
    if folders and config.boolean("MOUNT_PRIVATE_DEV_SHM"):
        folders.append("/dev/shm")
    return sorted(set(folders))
