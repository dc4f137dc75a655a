"""Names that a package loads when they are first used, so that importing it costs little."""

import importlib
import sys
from collections.abc import Callable


def lazy_names(package: str, modules: dict[str, str]) -> Callable[[str], object]:
    """A module's `__getattr__`. `modules` gives the names that each module under minicondor has."""

    def find(name: str) -> object:
        for module, names in modules.items():
            if name in names.split():
                found = getattr(importlib.import_module(f"minicondor.{module}"), name)
                setattr(sys.modules[package], name, found)
                return found
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
