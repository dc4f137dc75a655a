"""The `minicondor` command. Each subcommand is the module of its name, imported when it is run.

`flags` has the flags that they share. `tools.lifecycle` starts and stops the daemons.
"""

import importlib
import sys
from collections.abc import Sequence

from minicondor import __version__
from minicondor.tools.cli import Main, did_you_mean

GROUPS = {
    "Run a pool": {
        "up": "start a pool",
        "down": "stop it; the queue is kept",
        "restart": "restart its daemons, under running jobs",
        "pools": "list your pools on this host",
        "env": "print the settings that select it and put the condor_ names on PATH",
        "shell": "run a shell, or a command, with those settings",
        "completion": "print the script that makes Tab work in your shell",
        "reserve": "reserve hosts for maintenance, or for some users",
    },
    "Follow jobs": {
        "report": "say which jobs succeeded, and which failed and why",
        "rerun": "run the failed jobs again",
        "trace": "show one job's trace, across every daemon and host",
        "events": "print job events, for people or for programs",
        "dashboard": "show the pool in a browser",
    },
    "Look into a pool": {
        "ps": "list its processes",
        "logs": "show its daemons' logs",
        "doctor": "say what its hosts enforce and can run, and how to get the rest",
    },
    "Add hosts": {
        "invite": "print an invitation for another host or pool",
        "join": "join a pool with such an invitation",
        "revoke": "revoke tokens",
        "glidein": "grow it onto Slurm or HTCondor",
        "pilot": "what glidein runs there",
    },
    "Learn and test, with no pool": {
        "debug": "step through a simulated pool in a browser",
        "lab": "start and check the course's graded exercises",
        "replay": "print a saved simulation, step by step",
        "search": "try every fault at every message of a small simulated pool",
        "simulate": "search for bugs in simulated pools",
        "compare": "run a workload under several scheduling policies",
    },
}
SUBCOMMANDS = {name: summary for group in GROUPS.values() for name, summary in group.items()}

# Commands of other services and schedulers, and ours for the same task.
_SUGGESTIONS = {
    "start": "minicondor up",
    "stop": "minicondor down",
    "status": "minicondor ps, or mc_status",
    "submit": "mc_submit",
    "run": "mc_submit",
    "q": "mc_q",
    "queue": "mc_q",
    "rm": "mc_rm",
    "wait": "mc_wait",
    "history": "mc_history",
}


def main(argv: Sequence[str] | None = None, /) -> int:
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["help"]
    if name.lstrip("-") in ("h", "help"):
        if rest:
            return main([rest[0], "--help"])
        print(_usage())
    elif name.lstrip("-") == "version":
        print(f"minicondor {__version__}")
    elif name in SUBCOMMANDS:
        subcommand: Main = importlib.import_module(f"{__name__}.{name}").main
        return subcommand(rest)
    else:
        meant = _SUGGESTIONS.get(name)
        guess = f"; did you mean {meant}?" if meant else did_you_mean(name, list(SUBCOMMANDS))
        print(f"minicondor: unknown command {name!r}{guess}\n\n{_usage()}", file=sys.stderr)
        return 1
    return 0


def _usage() -> str:
    rows = "".join(
        f"\n{title}\n" + "".join(f"  {name:12}{summary}\n" for name, summary in group.items())
        for title, group in GROUPS.items()
    )
    return (
        f"Usage: minicondor COMMAND [FLAG ...]\n{rows}\n"
        "Each has --help. Jobs are handled by mc_submit, mc_q, mc_rm and the other mc_ tools."
    )
