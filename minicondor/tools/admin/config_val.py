"""mc_config_val: what a knob is set to, and where."""

import sys

from minicondor.config import Config, PoolFolder, load_config
from minicondor.config.public_settings import withheld_names
from minicondor.config.table import DEFAULT, find_knob
from minicondor.config.validation import check_knobs
from minicondor.config.values import DETECTED
from minicondor.errors import MinicondorError
from minicondor.macros.arithmetic import evaluate
from minicondor.macros.source import assignment
from minicondor.tools.cli import POOL_FLAG, Arguments, Command, Flag, UsageError, warn
from minicondor.words import did_you_mean

_DAEMONS = ("master", "collector", "negotiator", "schedd", "startd")

COMMAND = Command(
    "mc_config_val",
    usage="[FLAG ...] NAME ...",
    summary="Show the values of configuration knobs. `use CATEGORY[:Name]` shows templates.",
    flags=[
        Flag("v|erbose", "also show where each value comes from, and its default"),
        Flag("r|aw", "show values as written, with their macros unexpanded"),
        Flag("e|xpand", "with -dump, expand macros"),
        Flag("ev|aluate", "evaluate each value as a ClassAd expression"),
        Flag("def|ault", "show the built-in defaults"),
        Flag("d|ump", "show every knob, or those whose names contain one of the words"),
        Flag("sum|mary", "show the knobs that were set, by file"),
        Flag("con|fig", "list the files that are read"),
        Flag("check", "report values of the wrong kind, and knobs that nothing reads"),
        Flag("sub|system", "read as this daemon would", takes="NAME"),
        Flag("l|ocal-name", "also heed knobs with this prefix", takes="NAME"),
        *(Flag(daemon, f"the same as -subsystem {daemon.upper()}") for daemon in _DAEMONS),
        Flag("n|ame", "ask the running daemons of this host; it needs ADMINISTRATOR", takes="HOST"),
        Flag("rset", "give a running daemon each 'NAME = VALUE' at the next mc_reconfig"),
        Flag("set", "the same, and keep them across restarts"),
        Flag("runset", "take back what -rset did to each NAME"),
        Flag("unset", "take back what -set did to each NAME"),
        POOL_FLAG,
    ],
    unsupported="address debug root-config unused used writeconfig",
)


@COMMAND.main
def main(args: Arguments) -> int:
    if args.words[:1] == ["use"] and args.words[1:]:
        return _show_templates(" ".join(args.words[1:]))
    subsystem = args.one_of(*_DAEMONS) or args.value("subsystem") or "TOOL"
    daemon = "master" if subsystem == "TOOL" else subsystem.lower()
    if change := args.one_of("rset", "set", "runset", "unset"):
        return _change_host(args, daemon, change)
    if "name" in args or "pool" in args:
        return _ask_host(args, daemon)
    config = load_config(subsystem=subsystem, local_name=args.value("local-name"))
    if "check" not in args:
        _warn_of(config.warnings)
    if "default" not in args:
        _check_withheld(args)
    match args.one_of("dump", "summary", "config", "check"):
        case "dump":
            _dump(config, args)
        case "summary":
            _summary(config)
        case "config":
            print("Configuration source:", *(config.files or ["(defaults only)"]), sep="\n\t")
        case "check":
            _warn_of(check_knobs(config))
        case _ if args.words:
            return max(_show(config, name, args) for name in args.words)
        case _:
            raise UsageError("name a knob, or use -dump")
    return 0


def _ask_host(args: Arguments, daemon: str) -> int:
    from minicondor.htcondor.collector import Collector
    from minicondor.wire.admin_commands import Administer, ReadKnobs

    for use in args.uses:
        if use.name not in ("name", "pool", "dump", "expand", "subsystem", *_DAEMONS):
            raise UsageError(f"-{use.name} reads files, so it cannot go with -name or -pool")
    if not (args.words or "dump" in args):
        raise UsageError("name a knob, or use -dump")
    request = Administer(args.value("name"), ReadKnobs(daemon))
    knobs = Collector(args.value("pool")).peer.call(request).knobs
    words = [word.upper() for word in args.words]
    if "dump" in args:
        for name, value in knobs.items():
            if any(word in name for word in words or [""]):
                print(_statement(name, value))
        return 0
    for word in words:
        print(
            knobs.get(word, f"Not defined: {word}"),
            file=sys.stdout if word in knobs else sys.stderr,
        )
    return 0 if knobs.keys() >= set(words) else 1


def _change_host(args: Arguments, daemon: str, change: str) -> int:
    from minicondor.htcondor.collector import Collector
    from minicondor.tools.admin.administer import send_to_hosts
    from minicondor.wire.admin_commands import SetKnobs

    for use in args.uses:
        if use.name not in (change, "name", "pool", "subsystem", *_DAEMONS):
            raise UsageError(f"-{use.name} cannot go with -{change}")
    values: dict[str, str | None] = {}
    for word in args.words or [""]:
        name, equals, value = map(str.strip, word.partition("="))
        if not name or bool(equals) == change.endswith("unset"):
            form = "a name alone" if change.endswith("unset") else "'NAME = VALUE', in quotes"
            raise UsageError(f"-{change} takes {form}, not {word!r}")
        values[name] = value if equals else None
    hosts = args.values("name") or [load_config().text("FULL_HOSTNAME")]
    order = SetKnobs(daemon, values, persistent=change in ("set", "unset"))
    return 0 if send_to_hosts(hosts, order, Collector(args.value("pool"))) == hosts else 1


def _check_withheld(args: Arguments) -> None:
    """Other users cannot read the pool's settings, and must not be shown a default in silence."""
    withheld = withheld_names(PoolFolder.locate())
    if "dump" in args or "summary" in args:
        if withheld:
            warn(f"only the pool's owner can see what these are set to: {', '.join(withheld)}")
        return
    for name in withheld:
        if {name.lower(), name.lower().rpartition(".")[2]} & set(map(str.lower, args.words)):
            raise MinicondorError(f"only the pool's owner can see what {name} is set to")


def _warn_of(warnings: list[str]) -> None:
    for warning in warnings:
        warn(warning)


def _show(config: Config, name: str, args: Arguments) -> int:
    definition = config.default(name) if "default" in args else config.definition(name)
    value = definition.value if definition else ""
    if "raw" not in args and "default" not in args:
        value = config.macros.get(name) or ""
    if definition is None or not value:
        hint = "" if definition or find_knob(name) else did_you_mean(name, config.names())
        print(f"Not defined: {name}", file=sys.stderr)
        if hint:
            print(f"({hint.lstrip('; ')})", file=sys.stderr)
        return 1
    if "evaluate" in args:
        result = evaluate(value)
        if isinstance(result, int | float | str):
            value = str(result).lower() if isinstance(result, bool) else str(result)
    if "verbose" in args:
        print(f"{definition.name} = {value}")
        _explain(config, name)
    else:
        print(value)
    return 0


def _explain(config: Config, name: str) -> None:
    if definition := config.definition(name):
        print(f" # at: {definition.place}")
        print(f" # raw: {definition.name} = {definition.value}")
        default = config.default(name)
        if default and definition.place not in (DEFAULT, DETECTED):
            print(f" # default: {default.value}")
    if knob := find_knob(name):
        print(f" # {knob.kind.value}: {knob.help}")
    print()


def _dump(config: Config, args: Arguments) -> None:
    wanted = [word.lower() for word in args.words] or [""]
    for name in config.names():
        definition = config.macros.definitions.get(name.lower()) or config.definition(name)
        if definition and any(word in name.lower() for word in wanted):
            print(_statement(name, config.text(name) if "expand" in args else definition.value))
            if "verbose" in args:
                _explain(config, name)


def _summary(config: Config) -> None:
    by_source: dict[str, list[str]] = {}
    for name, value, place in config.macros.definitions.values():
        if place != DETECTED:
            by_source.setdefault(place.source, []).append(_statement(name, value))
    for source, statements in by_source.items():
        print(f"# from {source}", *statements, "", sep="\n")


def _statement(name: str, value: str) -> str:
    return assignment(name, value).rstrip()


def _show_templates(request: str) -> int:
    from minicondor.config.templates import TEMPLATES

    category, _, wanted = (part.strip() for part in request.upper().partition(":"))
    if category not in TEMPLATES:
        raise UsageError(f"`use` is followed by one of {', '.join(TEMPLATES)}")
    for name, text in TEMPLATES[category].items():
        if name.upper() == wanted:
            lines = filter(None, map(str.strip, text.splitlines()))
            print(f"use {category}:{name} is", *lines, sep="\n\t")
            return 0
    print(f"use {category} accepts", *TEMPLATES[category], sep="\n  ")
    return 1 if wanted else 0
