"""The account that a claim's jobs run as: their owner's, or a slot user's."""

import re
from collections.abc import Collection

from minicondor.config import Config
from minicondor.model.accounts import Account
from minicondor.security.identities import Trust
from minicondor.wire.message import Cause, Refused

from ..host.interface import Host
from ..host.process_families import TIMED_OUT

SHARED_FOLDERS = ("/tmp/", "/var/tmp/", "/dev/shm/", "/dev/mqueue/", "/run/lock/")
CLEANUP_TIMEOUT = 30.0
_REMOVE = 'chmod -R u+rwx "$@"; rm -rf "$@"'


def account_for(
    host: Host, config: Config, user: str, trust: Trust, slot: str, busy: Collection[int]
) -> Account:
    """A job's ad may name any user, so what counts is the `trust` in the schedd that sent it."""
    accounts = host.accounts
    if accounts.own.uid != 0:
        return accounts.own
    name, _, domain = user.partition("@")
    is_ours = trust is not Trust.NOBODY and domain == config.text("UID_DOMAIN")
    if is_ours and (owner := accounts.find(name)) and (owner.uid or trust is Trust.EVERYBODY):
        return owner
    return _free_slot_user(host, config, slot, busy)


async def remove_shared_files(host: Host, config: Config, user: Account) -> None:
    """Clean up before a uid is reused. This runs as that uid, so symlinks can do no harm."""
    is_pooled_uid = user.name == f"uid{user.uid}" and user.uid in slot_uids(config)
    if not is_pooled_uid or user.uid == host.accounts.own.uid:
        return  # an account's files may be somebody's work
    command = ["find", *SHARED_FOLDERS, "-xdev", "-user", str(user.uid), "-prune"]
    command += ["-exec", "sh", "-c", _REMOVE, "sh", "{}", "+"]
    if (await host.families.run_command(command, user, CLEANUP_TIMEOUT)).status == TIMED_OUT:
        host.log.info(f"files of {user.name} may be left in /tmp: searching it took too long")


def slot_uids(config: Config) -> range:
    if not (span := re.fullmatch(r"([1-9]\d{0,8}) *- *(\d{1,9})", config.text("SLOT_USER_IDS"))):
        raise config.error("SLOT_USER_IDS", "SLOT_USER_IDS must be a range such as 60600-61183")
    return range(int(span[1]), int(span[2]) + 1)


def _free_slot_user(host: Host, config: Config, slot: str, busy: Collection[int]) -> Account:
    """No two claims share one, or either could enter the other's sandbox."""
    if names := config.words(f"{slot}_USER") or config.words("SLOT_USERS"):
        for account in map(host.accounts.find, names):
            if account and account.uid and account.uid not in busy:
                return account
        raise Refused(Cause.UNAVAILABLE, f"no account is free for a stranger: {' '.join(names)}")
    # A random start delays the reuse of a uid, whose last user may have left files elsewhere.
    uids = slot_uids(config)
    start = host.random.randrange(len(uids) or 1)
    for uid in (uids[(start + step) % len(uids)] for step in range(len(uids))):
        if uid not in busy and not host.accounts.is_taken(uid):
            return Account(f"uid{uid}", uid, uid)
    raise Refused(Cause.UNAVAILABLE, "no uid of SLOT_USER_IDS is free for a stranger")
