"""Keeping the accounts: on disk, in the collector, and as an administrator adjusts them."""

from collections.abc import Container

from minicondor.config import Config
from minicondor.wire.admin_commands import AdjustAccount
from minicondor.wire.codec import from_json, to_json
from minicondor.wire.message import Cause, Refused

from ..host.interface import Host
from ..service.database import Database
from .accountant import BEST_PRIORITY, Account, Accountant

MIGRATIONS = ["CREATE TABLE accounts (name TEXT PRIMARY KEY, account BLOB NOT NULL)"]
LARGEST_NUMBER = 1e15


class AccountStore:
    def __init__(self, host: Host, config: Config) -> None:
        self.db = Database(host, config.path("SPOOL") / "accounting.sqlite", MIGRATIONS)
        rows = self.db.read("SELECT account FROM accounts ORDER BY name").fetchall()
        self.accountant = Accountant(config, (from_json(row[0], Account) for row in rows))
        self._host = host
        self._config = config
        self._saved = {name: _essence(each) for name, each in self.accountant.accounts.items()}
        # What was held is charged for across a restart, but not across a long stop of the pool.
        for account in self.accountant.accounts.values():
            end = min(host.now(), account.updated + 2 * config.real("NEGOTIATOR_INTERVAL"))
            account.accrue(end, config.real("PRIORITY_HALFLIFE"))
            account.in_use = 0

    def save(self) -> None:
        """An account that is merely fading need not be written: that can be worked out again."""
        for name, account in self.accountant.accounts.items():
            if self._saved.get(name) != (essence := _essence(account)):
                self._saved[name] = essence
                self.db.write("REPLACE INTO accounts VALUES (?, ?)", name, to_json(account))

    def prune(self, waiting: Container[str]) -> None:
        for name in self.accountant.prune(waiting):
            self._saved.pop(name, None)
            self.db.write("DELETE FROM accounts WHERE name = ?", name)

    def adjust(self, order: AdjustAccount) -> str:
        accounts, now = self.accountant.accounts, self._host.now()
        _check(order)
        name = order.name
        if name and "@" not in name:
            known = [each for each in accounts if each.partition("@")[0] == name]
            name = known[0] if len(known) == 1 else f"{name}@{self._config.text('UID_DOMAIN')}"
        if name and name not in accounts and (order.delete or order.reset_usage):
            raise Refused(Cause.NOT_FOUND, f"there is no account {name}; `-allusers` lists them")
        self.accountant.accrue(now)
        for account in [self.accountant.account(name, now)] if name else list(accounts.values()):
            self._saved.pop(account.name, None)
            if order.delete:
                del accounts[account.name]
                self.db.write("DELETE FROM accounts WHERE name = ?", account.name)
            if order.reset_usage:
                account.total_usage = account.first_used = 0
            account.factor = order.factor or account.factor
            account.real_priority = order.priority or account.real_priority
            if order.floor is not None:
                account.floor = max(0, order.floor)
            if order.ceiling is not None:
                account.ceiling = None if order.ceiling < 0 else order.ceiling
        self.save()
        return name or "every submitter"


def _essence(account: Account) -> object:
    return account.in_use, account.total_usage


def _check(order: AdjustAccount) -> None:
    for what, value, least in (
        ("factor", order.factor, 1),
        ("priority", order.priority, BEST_PRIORITY),
    ):
        if value is not None and not least <= value <= LARGEST_NUMBER:
            raise Refused(Cause.INVALID, f"a {what} is a number from {least} to {LARGEST_NUMBER:g}")
