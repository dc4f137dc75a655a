"""minicondor join: use an invitation to make this host part of a pool."""

import contextlib
import getpass
import socket
import sys
from collections.abc import Iterator

from minicondor.config import Config, load_config
from minicondor.config.settings import rollback_on_error, save_settings
from minicondor.errors import MinicondorError
from minicondor.htcondor.remote import call
from minicondor.security.identities import Role
from minicondor.security.invitations import Invitation
from minicondor.security.keys import Keyring
from minicondor.security.token_files import daemon_token_file, store_token
from minicondor.tools.cli import Arguments, Command, Flag, UsageError, warn
from minicondor.tools.lifecycle.startup import check_config, make_pool_folder, start_pool
from minicondor.tools.pool.flags import DIR, SET, chosen_pool, chosen_settings
from minicondor.tools.pool.up import print_how_to_select
from minicondor.wire.address import Address
from minicondor.wire.credentials import Join, Joined
from minicondor.wire.handshake import Credential

DAEMONS = {Role.EXECUTE: "STARTD", Role.SUBMIT: "SCHEDD"}

COMMAND = Command(
    "minicondor join",
    usage="[FLAG ...] [< INVITATION]",
    summary="Join the pool whose `minicondor invite` printed the invitation, and start.",
    flags=[
        DIR,
        SET,
        Flag("name", "go by this name, not by the host's own", "NAME"),
        Flag(
            "nat",
            "accept connections only through the collector (CCB), even if it can reach this host",
        ),
    ],
    epilogue="The invitation is a secret, so it is read from the input: others can see arguments.",
)


@COMMAND.main
def main(args: Arguments) -> None:
    if args.words:
        raise UsageError("an invitation is not an argument, which others can see; paste it in")
    pool, own = chosen_pool(args), chosen_settings(args)
    pasted = getpass.getpass("Invitation: ") if sys.stdin.isatty() else sys.stdin.read(1 << 16)
    invitation = Invitation.find(pasted)
    make_pool_folder(pool)
    # Check the settings first, so that a mistake does not use up the invitation.
    with rollback_on_error(pool):
        save_settings(pool, own)
        config = load_config(pool, subsystem="MASTER")
        check_config(config)
        if Role.FLOCK in invitation.fields.roles:
            settings, outcome = _flock(config, invitation, args.value("name"))
        else:
            settings, outcome = _join(config, invitation, args.value("name"), nat="nat" in args)
    chosen = set(map(str.upper, own)) - {"FLOCK_TO"}
    start_pool(pool, {k: v for k, v in settings.items() if k not in chosen}, warn, restart=True)
    print(outcome)
    print_how_to_select(pool)


def _join(
    config: Config, invitation: Invitation, name: str | None, *, nat: bool
) -> tuple[dict[str, str], str]:
    if Keyring(config).names():
        here = config.text("MINICONDOR_POOL")
        raise MinicondorError(f"{here} holds a pool of its own; choose a folder with --dir")
    name, roles = name or config.text("FULL_HOSTNAME"), invitation.fields.roles
    joined, interface = _redeem(invitation, name, probe=not nat)
    for role in roles:
        for daemon in ("MASTER", DAEMONS[role]):
            path = daemon_token_file(config.path("SEC_TOKEN_DIRECTORY"), daemon)
            store_token(path, joined.tokens[role].value.decode())
    settings = {
        **{knob: joined.settings[knob] for knob in ("UID_DOMAIN", "TRUST_DOMAIN")},
        "COLLECTOR_HOST": invitation.collector,
        "DAEMON_LIST": " ".join(["MASTER", *(DAEMONS[role] for role in roles)]),
        "FULL_HOSTNAME": name,
        "NETWORK_INTERFACE": interface or "127.0.0.1",
        "CCB_ADDRESS": "" if interface else "$(COLLECTOR_HOST)",
    }
    outcome = f"{name} has joined {invitation.collector} to {' and '.join(roles)} jobs."
    way = f"at {interface}" if interface else "through the collector"
    return settings, f"{outcome} It is called {way}."


def _flock(config: Config, invitation: Invitation, name: str | None) -> tuple[dict[str, str], str]:
    """The other pool knows this one by the name of its schedd."""
    if "schedd" not in config.daemon_list():
        raise MinicondorError("this host has no schedd, and so no jobs that could flock")
    joined, _ = _redeem(
        invitation, name or config.text("SCHEDD_NAME").replace("@", "."), probe=False
    )
    file = "flock-" + "".join(c if c.isalnum() else "-" for c in invitation.collector)
    store_token(config.path("SEC_TOKEN_DIRECTORY") / file, joined.tokens[Role.FLOCK].value.decode())
    pools = dict.fromkeys([*config.words("FLOCK_TO"), invitation.collector])
    settings = {"FLOCK_TO": " ".join(pools)} | ({"SCHEDD_NAME": name} if name else {})
    return settings, f"Jobs that cannot run in this pool now flock to {invitation.collector}."


def _redeem(invitation: Invitation, name: str, *, probe: bool) -> tuple[Joined, str | None]:
    """Also returns our IP address if the collector could connect to it; if not, we need CCB."""
    attempt = call("collector", Address.parse(invitation.collector))
    with attempt.authenticate(Credential.of(invitation.capability)) as collector:
        with _probe_listener(collector.stream) as listener:
            here = Address(*listener.getsockname()[:2])
            joined = collector.call(Join(name, here if probe else None))
            with contextlib.suppress(OSError), listener.accept()[0]:
                return joined, here.host
        return joined, None


@contextlib.contextmanager
def _probe_listener(connection: socket.socket) -> Iterator[socket.socket]:
    with socket.create_server(
        (connection.getsockname()[0], 0), family=connection.family
    ) as listener:
        listener.settimeout(0.2)
        yield listener
