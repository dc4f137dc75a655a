"""A pool of real processes for tests, scripts and notebooks: `with Pool() as pool: ...`.

Names are loaded when first used, since pytest imports this package in every project that has it.
"""

from typing import TYPE_CHECKING

from minicondor.lazy import lazy_names

if TYPE_CHECKING:
    from minicondor.testing.jobs import GaveUp
    from minicondor.testing.pool import Pool

__all__ = ["GaveUp", "Pool"]

if not TYPE_CHECKING:  # or a type checker would accept any name at all
    __getattr__ = lazy_names(__name__, {"testing.pool": "Pool", "testing.jobs": "GaveUp"})
