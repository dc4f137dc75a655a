"""mc_dagman: DAGMan under HTCondor's command line, for workflow systems that start it."""

import sys

from minicondor.dag.dagman_arguments import read_arguments
from minicondor.errors import MinicondorError
from minicondor.model.condor_version import platform, version

from . import dagman
from .runtime import LocalRuntime

USAGE = """Usage: mc_dagman [FLAG ...] -Dag DAG_FILE ...

DAGMan, with the arguments of condor_dagman. It runs only as a job of the scheduler universe.
To run a DAG yourself, use mc_submit_dag, whose -help explains the flags."""


def main(argv: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
    flags = {word.lower().lstrip("-") for word in arguments if word.startswith("-")}
    if flags & {"h", "help", "version"}:
        print(f"{version()}\n{platform()}" if "version" in flags else USAGE)
        return 0
    try:
        return dagman.main(read_arguments(arguments), LocalRuntime())
    except MinicondorError as error:
        print(f"ERROR: {error}", file=sys.stderr)
        return 1
