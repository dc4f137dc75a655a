"""Whom a claim's jobs run as."""

import re
from collections.abc import Collection

from minicondor.config import Config
from minicondor.model.accounts import Account
from minicondor.security.identities import Trust
from minicondor.wire.message import Cause, Refused

from ..host.interface import Host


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
    return _for_a_stranger(host, config, slot, busy)


def is_borrowed_uid(host: Host, config: Config, user: Account) -> bool:
    """Whether it is one of SLOT_USER_IDS, which has no account and passes from claim to claim."""
    is_numbered = user.name == f"uid{user.uid}" and user.uid in slot_uids(config)
    return is_numbered and user.uid != host.accounts.own.uid


def slot_uids(config: Config) -> range:
    if not (span := re.fullmatch(r"([1-9]\d{0,8}) *- *(\d{1,9})", config.text("SLOT_USER_IDS"))):
        raise config.error("SLOT_USER_IDS", "SLOT_USER_IDS must be a range such as 60600-61183")
    return range(int(span[1]), int(span[2]) + 1)


def _for_a_stranger(host: Host, config: Config, slot: str, busy: Collection[int]) -> Account:
    """No two claims share one, or either could enter the other's sandbox."""
    if names := config.words(f"{slot}_USER") or config.words("SLOT_USERS"):
        for account in map(host.accounts.find, names):
            if account and account.uid and account.uid not in busy:
                return account
        raise Refused(Cause.UNAVAILABLE, f"no account is free for a stranger: {' '.join(names)}")
    # Beginning at random keeps a uid from soon meeting what its last holder left elsewhere.
    uids = slot_uids(config)
    start = host.random.randrange(len(uids) or 1)
    for uid in (uids[(start + step) % len(uids)] for step in range(len(uids))):
        if uid not in busy and not host.accounts.is_taken(uid):
            return Account(f"uid{uid}", uid, uid)
    raise Refused(Cause.UNAVAILABLE, "no uid of SLOT_USER_IDS is free for a stranger")
