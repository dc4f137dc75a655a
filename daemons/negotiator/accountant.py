"""What each submitter has used, and the priority that follows from it. Lower is better."""

from collections.abc import Container, Iterable, Mapping

import msgspec

from minicondor.config import Config
from minicondor.model.submitters import group_of

BEST_PRIORITY = 0.5
NICE_PREFIX = "nice-user."


class Account(msgspec.Struct):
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
            kept = 0.5 ** (elapsed / half_life) if half_life > 0 else 0
            average = kept * self.real_priority + (1 - kept) * self.in_use
            self.real_priority = max(BEST_PRIORITY, average)
            if self.in_use:
                self.total_usage += self.in_use * elapsed
                self.first_used, self.last_used = self.first_used or self.updated, now
        self.updated = now


class Accountant:
    def __init__(self, config: Config, accounts: Iterable[Account] = ()) -> None:
        self.accounts = {account.name: account for account in accounts}
        self._config = config

    def account(self, name: str, now: float) -> Account:
        if name not in self.accounts:
            self.accounts[name] = Account(name, now)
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

    def prune(self, waiting: Container[str]) -> list[str]:
        """Keep only the latest MAX_IDLE_ACCOUNTS idle accounts. Gives the others' names."""
        idle = [a for a in self.accounts.values() if a.is_idle and a.name not in waiting]
        idle.sort(key=lambda account: account.last_used, reverse=True)
        most = max(0, self._config.integer("MAX_IDLE_ACCOUNTS"))
        return [self.accounts.pop(account.name).name for account in idle[most:]]

    def factor(self, account: Account) -> float:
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

    def priority(self, account: Account) -> float:
        return account.real_priority * self.factor(account)

    def shares(self, accounts: list[Account]) -> list[float]:
        """Each one's part of what they compete for. With equal factors it is as 1 / priority.

        By that rule alone, usage would settle in proportion to the square roots of the factors,
        since having more worsens a priority in turn. So the factor also weighs the usage itself,
        from not at all for a newcomer to in full for whoever has averaged one core.
        """
        best = min(map(self.factor, accounts), default=1)
        weights = [
            (best / self.factor(each)) ** min(1, 2 * each.real_priority - 1) / self.priority(each)
            for each in accounts
        ]
        total = sum(weights)
        return [weight / total for weight in weights]
