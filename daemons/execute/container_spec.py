"""What is to run in a container, whichever runtime makes it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

SYSTEM_FOLDERS = ("/usr", "/bin", "/lib", "/lib64", "/nix")


class Mount(NamedTuple):
    source: str
    target: str
    read_only: bool = False

    @property
    def flag(self) -> str:
        """Every runtime reads this as a line of CSV."""
        fields = ["type=bind", f"src={self.source}", f"dst={self.target}"]
        quoted = ('"{}"'.format(f.replace('"', '""')) if {*',"\n'} & {*f} else f for f in fields)
        return f"--mount={','.join(quoted)}{',ro' * self.read_only}"


@dataclass(frozen=True)
class ContainerSpec:
    """All paths but the sources of mounts are as seen from inside."""

    image: str
    program: str
    """If empty, the image's own."""
    arguments: Sequence[str] = ()
    folder: str = "/"
    environment: Mapping[str, str] = field(default_factory=dict)
    mounts: Sequence[Mount] = ()
    gpus: Sequence[str] = ()


def trial_spec(image: str) -> ContainerSpec:
    """For an empty image: it borrows the host's programs, so a trial needs no download."""
    mounts = [Mount(path, path, True) for path in SYSTEM_FOLDERS if os.path.exists(path)]
    return ContainerSpec(image, "/bin/sh", ["-c", "exit 0"], mounts=mounts)
