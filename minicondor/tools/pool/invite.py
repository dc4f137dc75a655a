"""minicondor invite: print what another host needs to join this pool."""

import os
import sys
import time

from minicondor.config import Config, PoolFolder, load_config
from minicondor.config.process_records import find_process
from minicondor.errors import MinicondorError
from minicondor.security.identities import Role
from minicondor.security.invitations import Invitation, InvitationFields
from minicondor.security.keys import POOL, Keyring
from minicondor.tools.cli import Arguments, Command, Flag, warn
from minicondor.tools.pool.flags import DIR, existing_pool
from minicondor.wire.address import Address

DEFAULT_LIFETIME = 3600

COMMAND = Command(
    "minicondor invite",
    summary="Print an invitation for `minicondor join`. Run it on the central manager.",
    flags=[
        DIR,
        Flag("e|xecute", "the host will run jobs; this is the default"),
        Flag("s|ubmit", "the host will keep a queue, and is trusted with every account but root"),
        Flag("f|lock", "the host has a pool of its own, whose jobs may flock to this one"),
        Flag("u|ses", "how many hosts may join with it (1)", "N"),
        Flag("l|ifetime", f"for how long they may ({DEFAULT_LIFETIME})", "SECONDS"),
        Flag("a|ddress", "where they reach the collector, if not where it listens", "HOST[:PORT]"),
    ],
)


@COMMAND.main
def main(args: Arguments) -> None:
    args.expect_no_words()
    args.excludes("flock", "execute", "submit")
    pool = existing_pool(args)
    config = load_config(pool)
    address = public_collector(pool, config)
    if not (key := Keyring(config).key(POOL)):
        raise MinicondorError("you can read no key here; invite as the central manager's owner")
    if chosen := args.value("address"):
        address = Address.parse(chosen, address.port)
    roles = tuple(role for role in Role if role in args) or (Role.EXECUTE,)
    lifetime = args.integer("lifetime", minimum=1) or DEFAULT_LIFETIME
    uses = args.integer("uses", minimum=1)
    fields = InvitationFields(os.urandom(8).hex(), roles, int(time.time()) + lifetime, uses or 1)
    print(Invitation.make(key, address.place, fields).reveal(), flush=True)
    print(
        f"Run `minicondor join` on the other host within {lifetime} s, and paste that line.\n"
        f"Keep it secret. `minicondor revoke --id {fields.id}` takes it back.",
        file=sys.stderr,
    )
    if address.is_loopback:
        fix = "minicondor up --set NETWORK_INTERFACE=ITS_IP_ADDRESS"
        warn(f"no other machine can reach {address}; run: {fix}")


def public_collector(pool: PoolFolder, config: Config) -> Address:
    """Where other hosts find the collector that runs in this folder."""
    if not (collector := find_process(pool, "collector")):
        raise MinicondorError(f"no collector runs in {pool.path}; use the central manager")
    own = Address.parse(collector.address)
    named = Address.parse(config.text("COLLECTOR_HOST") or own.place, own.port)
    return own if named.is_loopback else named
