"""Where a tool gets its ads: which schedd it talks to, or which file it reads instead."""

import re
import sys
from collections.abc import Container, Iterator
from pathlib import Path

from minicondor.classad import ClassAd, ClassAdException, ExprTree, ParserType, parseAds
from minicondor.config.pool_folder import PoolFolder
from minicondor.errors import MinicondorError
from minicondor.htcondor.schedd import Schedd
from minicondor.tools.cli import POOL_FLAG, Arguments, Flag, UsageError

_BANNER = r"(?m)^\*\*\*[ \t]*(?:(\w+)\b(?![ \t]*=))?.*\n?"
"""The line of stars that ends each ad of a history file, and may name its type."""
SCHEDD_FLAGS = [
    Flag("n|ame", "use the schedd of this name, or on this host", takes="NAME"),
    POOL_FLAG,
    Flag("addr", "use the schedd at this address", takes="<HOST:PORT>"),
]


def chosen_schedd(args: Arguments) -> Schedd:
    """The schedd that SCHEDD_FLAGS select, or a subcommand's --dir."""
    args.excludes("dir", "name", "pool", "addr")
    if args.one_of("addr", "name") == "addr":
        args.one_of("addr", "pool")
        return Schedd({"MyAddress": args.value("addr")})
    if "name" not in args and "pool" not in args:
        return Schedd(pool=PoolFolder(folder)) if (folder := args.value("dir")) else Schedd()
    from minicondor.htcondor.collector import Collector, DaemonType

    return Schedd(Collector(args.value("pool")).locate(DaemonType.Schedd, args.value("name")))


def ads_in_file(args: Arguments, flag: str, constraint: str | None = None) -> list[ClassAd]:
    """The matching ads in the files given to a flag such as `-ads:json FILE`; `-` is the input."""
    forms = {"": ParserType.Auto, "auto": ParserType.Auto, "long": ParserType.Old}
    forms |= {"new": ParserType.New, "json": ParserType.JSON}
    ads: list[ClassAd] = []
    for _, (path,), form in (use for use in args.uses if use.name == flag):
        if form not in forms:
            raise UsageError(f"-{flag} reads the forms auto, long, new and json, not {form!r}")
        ads += read_ads(path, form=forms[form])
    return ads if constraint is None else list(filter(ExprTree(constraint).holds, ads))


def read_ads(
    path: str | Path, types: Container[str] = ("ALL",), form: ParserType = ParserType.Auto
) -> Iterator[ClassAd]:
    source = sys.stdin.fileno() if path == "-" else path
    with open(source, encoding="utf-8-sig", errors="surrogateescape", closefd=path != "-") as file:
        text = file.read()
    if text.startswith("{\n["):  # -long:new makes a list of its ads
        text = re.sub(r"(?m)^[{,}]$", "", text)
    parts, line = re.split(_BANNER, text), 1
    for body, kind in zip(parts[::2], [*parts[1::2], None], strict=True):
        try:
            if body.strip() and (not kind or kind.upper() in types or "ALL" in types):
                yield from parseAds(body, form)
        except ClassAdException as error:
            place = f"{path}, counting from line {line}" if line > 1 else path
            raise MinicondorError(f"{place}: {error}") from None
        line += body.count("\n") + 1
