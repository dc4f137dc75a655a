"""minicondor revoke: revoke tokens, on open connections too."""

import contextlib
import time
from fnmatch import fnmatchcase
from pathlib import Path

from minicondor.config import Config, load_config
from minicondor.errors import MinicondorError
from minicondor.htcondor.connection import NoPool
from minicondor.htcondor.daemon_client import DaemonClient
from minicondor.security.identities import DAEMON_USER, Role
from minicondor.security.keys import Keyring
from minicondor.security.revocation import Revoked, revoke
from minicondor.security.tokens import BadToken, Token
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.pool.flags import DIR, existing_pool
from minicondor.wire.credentials import Recheck

COMMAND = Command(
    "minicondor revoke",
    usage="FLAG ...",
    summary="Revoke tokens, at once and for good. Run it on the central manager.",
    flags=[
        DIR,
        Flag("id", "the token with this jti, or the invitation with this id", "ID"),
        Flag("f|ile", "the tokens in this file", "FILE"),
        Flag("identity", "all that this identity has been issued so far; * is a wildcard", "USER"),
        Flag("host", "all that this host got by joining", "NAME"),
        Flag("l|ist", "show what has been revoked"),
    ],
    epilogue="Running jobs carry on. To keep somebody out, list them in DENY_READ as well.",
)


@COMMAND.main
def main(args: Arguments) -> None:
    pool = existing_pool(args)
    config = load_config(pool)
    if not Keyring(config).names():
        raise MinicondorError("you can read no key here; revoke as the central manager's owner")
    ids = [*args.values("id"), *(id for file in args.values("file") for id in _ids_in(file))]
    identities = _identities(args, config)
    if args.words or not (ids or identities or "list" in args):
        raise UsageError("say what to revoke, with --id, --file, --identity or --host")
    if ids or identities:
        revoke(config, ids, identities, now := time.time())
        for daemon in ("collector", "schedd"):
            with contextlib.suppress(NoPool):
                DaemonClient(daemon, None, pool).call(Recheck())
        # Issue times are whole seconds, and a token issued after we return must be valid.
        time.sleep(max(0, int(now) + 1 - time.time()) if identities else 0)
    shown = Revoked.read(config) if "list" in args else None
    for id in shown.ids if shown else ids:
        print(f"Revoked: {id}")
    for identity in shown.identities if shown else identities:
        until = time.localtime(shown.identities[identity] if shown else None)
        print(f"Revoked: the tokens of {identity} up to {time.strftime('%F %T', until)}")


def _identities(args: Arguments, config: Config) -> list[str]:
    users, domain = config.text("UID_DOMAIN"), config.text("TRUST_DOMAIN")
    patterns = [name if "@" in name else f"{name}@{users}" for name in args.values("identity")]
    if any(fnmatchcase(f"{DAEMON_USER}@{domain}", pattern) for pattern in patterns):
        print("That includes this host's own daemons; run `minicondor up` to give them new tokens.")
    roles = Role.EXECUTE, Role.SUBMIT, Role.FLOCK
    return patterns + [f"{role}+{host}@{domain}" for host in args.values("host") for role in roles]


def _ids_in(file: str) -> list[str]:
    ids = []
    for line in Path(file).read_text(errors="replace").splitlines():
        with contextlib.suppress(BadToken):
            ids.append(Token.parse(line).claims.id)
    if not ids:
        raise MinicondorError(f"{file} holds no token; nothing was revoked")
    return ids
