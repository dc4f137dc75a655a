"""A pool of real processes for tests, scripts and notebooks: `with Pool() as pool: ...`.

Names are loaded when first used, since pytest imports this package in every project that has it.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from minicondor.testing.pool import Pool
    from minicondor.testing.verbs import GaveUp

__all__ = ["GaveUp", "Pool"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if home := {"Pool": "pool", "GaveUp": "verbs"}.get(name):
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
