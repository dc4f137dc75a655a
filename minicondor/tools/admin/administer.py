"""mc_drain, mc_off, mc_on, mc_restart and mc_reconfig: commands to the hosts of a pool."""

import sys
import time
from collections.abc import Sequence

from minicondor.classad import quote
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import AdType, Collector
from minicondor.htcondor.selection import all_of
from minicondor.model.daemons import MANAGED_DAEMONS
from minicondor.tools.cli import POOL_FLAG, Arguments, Command, Flag, UsageError, warn
from minicondor.wire.admin_commands import (
    Administer,
    AfterDrain,
    CancelDrain,
    Drain,
    Obeyed,
    Order,
    Pace,
    Reconfigure,
    Restart,
    TurnOff,
    TurnOn,
)
from minicondor.wire.collector import DAEMON_AD_TYPES

AD_TIMEOUT = 20.0
COLLECTOR_RESTART_DELAY = 0.5
"""The master replaces the collector a moment after it has answered."""
HOST_FLAGS = [
    Flag("n|ame", "this host, or the host of this slot or daemon; may be repeated", takes="NAME"),
    Flag("a|ll", "every host"),
    Flag("con|straint", "every host with a slot for which EXPR is true", takes="EXPR"),
    POOL_FLAG,
]
_DAEMON_FLAGS = [
    *(Flag(name, f"the {name}") for name in MANAGED_DAEMONS),
    Flag("daemon subsystem", "the daemon of this name", takes="NAME"),
]
_SHUTDOWN_FLAGS = {
    Pace.PEACEFUL: Flag("pe|aceful", "let running jobs finish, however long they take"),
    Pace.GRACEFUL: Flag("g|raceful", "give jobs their retirement and vacate times (the default)"),
    Pace.QUICK: Flag("q|uick", "give jobs only their vacate time"),
    Pace.FAST: Flag("f|ast", "kill jobs at once"),
}
_ON_COMPLETION = {
    Flag("res|ume-on-completion", "take jobs again as soon as the slots are empty"): None,
    Flag(
        "restart-on-completion reconfig-on-completion",
        "the same, with a new startd on the configuration as it is then",
    ): AfterDrain.RESTART,
    Flag("exit-on-completion", "stop the startd then, until mc_on"): AfterDrain.EXIT,
}
_REASON = Flag("rea|son", "why; mc_status and mc_q -better-analyze show it", takes="TEXT")
_USAGE = "[FLAG ...] [HOST ...]"
_THIS_HOST = "With no host named, it means this one."

DRAIN = Command(
    "mc_drain",
    usage=_USAGE,
    summary="Empty a host's slots, and start no job there until the drain is cancelled.",
    flags=[
        *_SHUTDOWN_FLAGS.values(),
        _REASON,
        *_ON_COMPLETION,
        Flag("check", "do nothing unless EXPR is true of every slot", takes="EXPR"),
        Flag("start", "meanwhile run jobs for which EXPR is true, until the others end", "EXPR"),
        Flag("ca|ncel", "take jobs again"),
        *HOST_FLAGS,
    ],
    unsupported="debug request-id",
    epilogue=_THIS_HOST,
)
OFF = Command(
    "mc_off",
    usage=_USAGE,
    summary="Turn a host's startd, or the daemons named, off until mc_on.",
    flags=[
        *_SHUTDOWN_FLAGS.values(),
        Flag("drain", "the same as -graceful"),
        _REASON,
        *_DAEMON_FLAGS,
        *HOST_FLAGS,
    ],
    unsupported="addr annex debug force-graceful master",
    epilogue=f"{_THIS_HOST} `minicondor down` stops a host altogether.",
)
ON = Command(
    "mc_on",
    usage=_USAGE,
    summary="Turn on the daemons that are off, or those named.",
    flags=[*_DAEMON_FLAGS, *HOST_FLAGS],
    unsupported="addr debug master",
    epilogue=_THIS_HOST,
)
RESTART = Command(
    "mc_restart",
    usage=_USAGE,
    summary="Restart a host's daemons, or those named, on today's configuration.",
    flags=[
        Flag("peaceful graceful fast", "all alike: running jobs carry on through a restart"),
        *_DAEMON_FLAGS,
        *HOST_FLAGS,
    ],
    unsupported="addr debug drain master",
    epilogue=f"{_THIS_HOST} `minicondor restart` also replaces the master, and loads new code.",
)
RECONFIG = Command(
    "mc_reconfig",
    usage=_USAGE,
    summary="Put a host's changed configuration into effect. Running jobs carry on.",
    flags=[
        Flag(f"full master {' '.join(MANAGED_DAEMONS)}", "all alike: every daemon takes it in"),
        *HOST_FLAGS,
    ],
    unsupported="addr debug daemon",
    epilogue=f"{_THIS_HOST} A configuration with a mistake in it changes nothing.",
)


@DRAIN.main
def drain_main(args: Arguments) -> int:
    endings = {flag.name: after for flag, after in _ON_COMPLETION.items()}
    if "cancel" in args:
        args.excludes("cancel", *_SHUTDOWN_FLAGS, *endings, "reason", "check", "start")
        return _send(CancelDrain(), args)
    resume, after = "resume-on-completion" in args, endings.get(args.one_of(*endings) or "")
    tests = args.value("check"), args.value("start")
    return _send(Drain(_pace(args), args.value("reason") or "", resume, *tests, after), args)


@OFF.main
def off_main(args: Arguments) -> int:
    return _send(TurnOff(_daemons(args), _pace(args), args.value("reason") or ""), args)


@ON.main
def on_main(args: Arguments) -> int:
    return _send(TurnOn(_daemons(args)), args)


@RESTART.main
def restart_main(args: Arguments) -> int:
    return _send(Restart(_daemons(args)), args)


@RECONFIG.main
def reconfig_main(args: Arguments) -> int:
    return _send(Reconfigure(), args)


def _send(order: Order, args: Arguments) -> int:
    collector = Collector(args.value("pool"))
    of_masters = not isinstance(order, Drain | CancelDrain)
    hosts = chosen_hosts(args, collector, AdType.Master if of_masters else AdType.Slot)
    return 0 if len(send_to_hosts(hosts, order, collector)) == len(hosts) else 1


def send_to_hosts(hosts: Sequence[str], order: Order, collector: Collector) -> list[str]:
    """Return the hosts that accepted the command. A failure on one does not stop the others."""
    succeeded, outcomes = [], []
    for host in hosts:
        try:
            outcome = collector.peer.call(Administer(host, order))
        except MinicondorError as error:
            print(error, file=sys.stderr)
            continue
        succeeded.append(host)
        print(f"{outcome.host}: {outcome.text}")
        outcomes.append(outcome)
    for outcome in outcomes:
        for warning in (*outcome.warnings, *_await_ads(outcome, collector)):
            warn(warning)
    return succeeded


def _await_ads(outcome: Obeyed, collector: Collector) -> list[str]:
    """Wait for the started daemons' ads, so that the next command sees them. Returns warnings."""
    wanted = {DAEMON_AD_TYPES[name]: name for name in outcome.started if name in DAEMON_AD_TYPES}
    time.sleep(COLLECTOR_RESTART_DELAY if "collector" in outcome.started else 0)
    deadline = time.monotonic() + AD_TIMEOUT
    while wanted and time.monotonic() < deadline:
        for ad in collector.query(AdType.Any, f"Machine == {quote(outcome.host)}", ["MyType"]):
            wanted.pop(ad["MyType"], None)
        time.sleep(0.02)
    return [
        f"the {name} on {outcome.host} is not back yet; see its log" for name in wanted.values()
    ]


def chosen_hosts(args: Arguments, collector: Collector, listed_as: AdType) -> list[str]:
    named = [*args.words, *args.values("name")]
    if not (by := args.one_of("all", "constraint")):
        from minicondor.config import load_config

        return list(dict.fromkeys(named)) or [
            load_config(collector.peer.pool).text("FULL_HOSTNAME")
        ]
    if named:
        raise UsageError(f"-{by} chooses the hosts, so {named[0]} cannot be named too")
    kind = listed_as if by == "all" else AdType.Slot
    ads = collector.query(kind, all_of(args.values("constraint")), ["Machine"])
    if not ads:
        raise MinicondorError("no host matches")
    return sorted({ad.text("Machine", "") for ad in ads})


def _pace(args: Arguments) -> Pace:
    return Pace(args.one_of(*_SHUTDOWN_FLAGS) or Pace.GRACEFUL)


def _daemons(args: Arguments) -> list[str]:
    named = [name for name in MANAGED_DAEMONS if name in args]
    return list(dict.fromkeys([*named, *map(str.lower, args.values("daemon"))]))
