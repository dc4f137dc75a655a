"""The simulated Host: the real daemons on many machines, in one process, from one seed.

Names are loaded when first used, since pytest imports this package in every project that has it.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .pool import SimulatedPool

__all__ = ["SimulatedPool"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in __all__:
            return getattr(importlib.import_module(f"{__name__}.pool"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
