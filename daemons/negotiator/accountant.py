"""The accountant: each submitter's usage, and the user priority that follows. Lower is better.

Fair share starts here: `fair_share` divides the pool by these priorities.
"""

from collections.abc import Container, Iterable, Mapping

import msgspec

from minicondor.config import Config
from minicondor.model.submitters import group_of
from minicondor.wire.admin_commands import AdjustAccount
from minicondor.wire.codec import from_json, to_json
from minicondor.wire.message import Cause, Refused

from ..host.interface import Host
from ..service.database import Database

BEST_PRIORITY = 0.5
MAX_PRIORITY = 1e15
NICE_PREFIX = "nice-user."
MIGRATIONS = ["CREATE TABLE accounts (name TEXT PRIMARY KEY, account BLOB NOT NULL)"]


class SubmitterAccount(msgspec.Struct):
    name: str
    updated: float
    real_priority: float = BEST_PRIORITY
    """The slot weight in use, averaged with the half-life."""
    factor: float | None = None
    """Set by an administrator. Otherwise the configuration decides."""
    floor: int = 0
    ceiling: int | None = None
    in_use: float = 0
    total_usage: float = 0
    first_used: float = 0
    last_used: float = 0

    @property
    def is_idle(self) -> bool:
        """A new account in its place would be treated the same."""
        is_adjusted = self.factor is not None or self.floor or self.ceiling is not None
        return not (self.in_use or is_adjusted or self.real_priority > BEST_PRIORITY)

    def accrue(self, now: float, half_life: float) -> None:
        if (elapsed := now - self.updated) > 0:
            decay = 0.5 ** (elapsed / half_life) if half_life > 0 else 0
            average = decay * self.real_priority + (1 - decay) * self.in_use
            self.real_priority = max(BEST_PRIORITY, average)
            if self.in_use:
                self.total_usage += self.in_use * elapsed
                self.first_used, self.last_used = self.first_used or self.updated, now
        self.updated = now


class Accountant:
    def __init__(self, config: Config, accounts: Iterable[SubmitterAccount] = ()) -> None:
        self.accounts = {account.name: account for account in accounts}
        self._config = config

    def account(self, name: str, now: float) -> SubmitterAccount:
        if name not in self.accounts:
            self.accounts[name] = SubmitterAccount(name, now)
        return self.accounts[name]

    def accrue(self, now: float, in_use: Mapping[str, float] | None = None) -> None:
        """Charge for the time until now. From now on, `in_use` is what is held."""
        half_life = self._config.real("PRIORITY_HALFLIFE")
        for name in in_use or ():
            self.account(name, now)
        for account in self.accounts.values():
            account.accrue(now, half_life)
            if in_use is not None:
                account.in_use = in_use.get(account.name, 0)

    def prune(self, waiting: Container[str]) -> None:
        """Keep only the MAX_IDLE_ACCOUNTS most recently used idle accounts."""
        idle = [a for a in self.accounts.values() if a.is_idle and a.name not in waiting]
        idle.sort(key=lambda account: account.last_used, reverse=True)
        for account in idle[max(0, self._config.integer("MAX_IDLE_ACCOUNTS")) :]:
            del self.accounts[account.name]

    def factor(self, account: SubmitterAccount) -> float:
        config, home = self._config, self._config.text("ACCOUNTANT_LOCAL_DOMAIN")
        if account.factor is not None:
            return account.factor
        if account.name.startswith(NICE_PREFIX):
            factor = config.real("NICE_USER_PRIO_FACTOR")
        elif home and account.name.rpartition("@")[2] != home:
            factor = config.real("REMOTE_PRIO_FACTOR")
        else:
            factor = config.real("DEFAULT_PRIO_FACTOR")
            if group := group_of(account.name, config.words("GROUP_NAMES")):
                factor = config.real(f"GROUP_PRIO_FACTOR_{group}", factor)
        return max(1, factor)

    def priority(self, account: SubmitterAccount) -> float:
        """The effective user priority (EUP): the real one (RUP) times the priority factor."""
        return account.real_priority * self.factor(account)

    def adjust(self, order: AdjustAccount, now: float) -> str:
        """Apply `mc_userprio`'s change. Returns whose accounts were changed."""
        bounds = ("factor", order.factor, 1), ("priority", order.priority, BEST_PRIORITY)
        for what, value, least in bounds:
            if value is not None and not least <= value <= MAX_PRIORITY:
                text = f"a {what} is a number from {least} to {MAX_PRIORITY:g}"
                raise Refused(Cause.INVALID, text)
        accounts, name = self.accounts, order.name
        if name and "@" not in name:
            known = [each for each in accounts if each.partition("@")[0] == name]
            name = known[0] if len(known) == 1 else f"{name}@{self._config.text('UID_DOMAIN')}"
        if name and name not in accounts and (order.delete or order.reset_usage):
            raise Refused(Cause.NOT_FOUND, f"there is no account {name}; `-allusers` lists them")
        self.accrue(now)
        for account in [self.account(name, now)] if name else list(accounts.values()):
            if order.delete:
                del accounts[account.name]
            if order.reset_usage:
                account.total_usage = account.first_used = 0
            account.factor = order.factor or account.factor
            account.real_priority = order.priority or account.real_priority
            if order.floor is not None:
                account.floor = max(0, order.floor)
            if order.ceiling is not None:
                account.ceiling = None if order.ceiling < 0 else order.ceiling
        return name or "every submitter"


class StoredAccountant(Accountant):
    """An Accountant whose accounts are kept in `accounting.sqlite`."""

    def __init__(self, host: Host, config: Config) -> None:
        self.db = Database(host, config.path("SPOOL") / "accounting.sqlite", MIGRATIONS)
        rows = self.db.read("SELECT account FROM accounts ORDER BY name").fetchall()
        super().__init__(config, (from_json(row[0], SubmitterAccount) for row in rows))
        self._saved = self._usage()
        # What was held is charged for across a restart, but not across a long stop of the pool.
        for account in self.accounts.values():
            end = min(host.now(), account.updated + 2 * config.real("NEGOTIATOR_INTERVAL"))
            account.accrue(end, config.real("PRIORITY_HALFLIFE"))
            account.in_use = 0

    def save(self, *, everything: bool = False) -> None:
        """An account whose priority only decays is not written, since that can be recomputed."""
        saved, self._saved = self._saved, self._usage()
        for name in sorted(saved.keys() - self._saved.keys()):
            self.db.write("DELETE FROM accounts WHERE name = ?", name)
        for name, account in self.accounts.items():
            if everything or saved.get(name) != self._saved[name]:
                self.db.write("REPLACE INTO accounts VALUES (?, ?)", name, to_json(account))

    def _usage(self) -> dict[str, tuple[float, float]]:
        return {name: (each.in_use, each.total_usage) for name, each in self.accounts.items()}
