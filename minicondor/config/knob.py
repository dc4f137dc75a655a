"""One row of the knob table."""

import enum
from typing import NamedTuple


class Kind(enum.Enum):
    """What a knob's value must be. The enum's value is how messages and docs describe it."""

    TEXT = "text"
    INTEGER = "integer"
    REAL = "number"
    BOOLEAN = "boolean"
    WORDS = "list"
    PATH = "path"
    URL = "URL"
    EXPRESSION = "expression"


class Knob(NamedTuple):
    """A setting that something reads.

    `name` may be a pattern: `<N>` stands for a number and any other `<WORD>` for a name, as in
    `SLOT_TYPE_<N>` and `<NAME>_LIMIT`. `default` is macro text, or None for an unset knob.
    """

    name: str
    kind: Kind
    default: str | None
    help: str
