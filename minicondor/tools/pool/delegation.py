"""Subcommands whose work needs the daemons' code, which no tool may import."""

import os
import sys
from typing import NoReturn

from minicondor.tools.cli import Arguments


def run_with_daemons(module: str, args: Arguments, *first: str) -> NoReturn:
    """Become that module of the daemons. It parses the same command line again."""
    flags = [word for use in args.uses for word in (f"-{use.name}", *use.values)]
    program = [sys.executable, "-P", "-m", f"minicondor.daemons.{module}"]
    os.execv(sys.executable, [*program, *first, *args.words, *flags])
