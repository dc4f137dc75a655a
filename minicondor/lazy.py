"""Names that a package loads when they are first used, so that importing it costs little."""

import importlib
import sys
from collections.abc import Callable


def lazy_names(package: str, homes: dict[str, str]) -> Callable[[str], object]:
    """A module's `__getattr__`. `homes` gives the names that each module under minicondor has."""

    def find(name: str) -> object:
        for home, names in homes.items():
            if name in names.split():
                found = getattr(importlib.import_module(f"minicondor.{home}"), name)
                setattr(sys.modules[package], name, found)
                return found
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
