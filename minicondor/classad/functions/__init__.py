"""The builtin functions. Importing a module of this package enters its functions in the table."""

from . import (  # noqa: F401
    conversions,
    environments,
    lists,
    numbers,
    patterns,
    reflection,
    string_lists,
    strings,
    times,
)
from .table import BUILTINS as BUILTINS
from .table import call as call
