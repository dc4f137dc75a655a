"""The labs, in the order of the course."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from minicondor.errors import MinicondorError
from minicondor.words import guess_or_list

from .checks import backfill, fair_share, leases, lost_message, matchmaker, plugin, runs_twice
from .grading import Check

HANDOUTS = Path(__file__).with_name("handouts")
_TEMPLATE = ".in"
"""Ends the name of starter code, which is unfinished on purpose and so is no module of ours."""


class Lab(NamedTuple):
    name: str
    summary: str
    checks: Sequence[Check]

    def handout(self) -> dict[str, str]:
        """Each file that a student starts with, by its name."""
        files = sorted((HANDOUTS / self.name).iterdir())
        return {path.name.removesuffix(_TEMPLATE): path.read_text("utf-8") for path in files}


LABS = {
    lab.name: lab
    for lab in (
        Lab("lost-message", "lose and delay messages with the debugger", lost_message.CHECKS),
        Lab("matchmaker", "choose a slot for each job", matchmaker.CHECKS),
        Lab("fair-share", "divide a pool among users with unequal shares", fair_share.CHECKS),
        Lab("backfill", "fill the gaps without delaying the oldest job", backfill.CHECKS),
        Lab("transfer-plugin", "move files, and refuse those that are damaged", plugin.CHECKS),
        Lab("leases", "choose lease times that fit an unreliable network", leases.CHECKS),
        Lab("runs-twice", "find the planted bug that makes a job run twice", runs_twice.CHECKS),
    )
}


def named_lab(name: str) -> Lab:
    if name not in LABS:
        raise MinicondorError(f"no lab is called {name[:100]!r}{guess_or_list(name, LABS)}")
    return LABS[name]
