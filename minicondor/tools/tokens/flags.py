"""What the token commands share: a token's limits, where it is stored, and which daemon to ask."""

import os
from collections.abc import Iterable

from minicondor.config import PoolFolder, load_config
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import Collector, DaemonType
from minicondor.htcondor.daemon_client import DaemonClient
from minicondor.security.levels import IMPLIED, Level
from minicondor.security.token_files import store_token, users_folder
from minicondor.tools.cli import POOL_FLAG, Arguments, Flag, UsageError, did_you_mean
from minicondor.wire.address import Address
from minicondor.words import split_list

TOKEN_FLAGS = [
    Flag("a|uthz", "limit the token to this level; may be repeated", "LEVEL"),
    Flag("l|ifetime", "let it expire after this long", "SECONDS"),
    Flag("t|oken", "keep it under this name in your token folder, and do not print it", "NAME"),
]
DAEMON_FLAGS = [
    POOL_FLAG,
    Flag("n|ame", "ask the daemon of this name", "NAME"),
    Flag("type", "which daemon to ask: collector or schedd", "DAEMON"),
    Flag("addr|ess", "ask the daemon at this address", "<HOST:PORT>"),
]


def parse_levels(words: Iterable[str]) -> list[Level]:
    names = [name.upper() for word in words for name in split_list(word)]
    for name in names:
        if name not in IMPLIED:
            guess = did_you_mean(name, [level.lower() for level in IMPLIED])
            raise UsageError(f"{name} is not a level{guess or '; there are ' + ', '.join(IMPLIED)}")
    return [Level(name) for name in dict.fromkeys(names)]


def token_limits(args: Arguments) -> tuple[list[Level], int | None]:
    """As in HTCondor, a lifetime of -1 never expires."""
    args.expect_no_words()
    name, lifetime = args.value("token"), args.integer("lifetime", minimum=-1)
    if name is not None and (os.sep in name or name[:1] in ".#" or name.endswith("~")):
        raise UsageError(f"-token needs a plain file name, not {name!r}")
    if lifetime is not None and not (lifetime == -1 or 0 < lifetime < 1 << 40):
        raise UsageError(f"-lifetime needs a number of seconds above 0, not {lifetime}")
    return parse_levels(args.values("authz")), None if lifetime == -1 else lifetime


def output_token(args: Arguments, token: str) -> None:
    if name := args.value("token"):
        store_token(users_folder(load_config()) / name, token)
    else:
        print(token)


def chosen_daemon(args: Arguments) -> DaemonClient:
    """By default this host's schedd, which knows who is asking; or else the collector."""
    kind, pool = (args.value("type") or "").lower(), PoolFolder.locate()
    if kind not in ("", "collector", "schedd"):
        raise MinicondorError(f"only a collector or a schedd takes tokens, not a {kind}")
    if args.one_of("address", "name") == "address":
        args.one_of("address", "pool")
        return DaemonClient(kind or "schedd", Address.parse(args.value("address") or ""), pool)
    is_here = "name" not in args and "pool" not in args
    if is_here and kind != "collector" and (kind or pool.socket("schedd").exists()):
        return DaemonClient("schedd", None, pool)
    collector = Collector(args.value("pool"))
    if kind == "collector" or not (kind or "name" in args):
        return collector.peer
    return DaemonClient.located(
        "schedd", collector.locate(DaemonType.Schedd, args.value("name")), pool
    )
