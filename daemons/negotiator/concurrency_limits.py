"""Concurrency limits: how much of each there is, and how much is in use."""

import math
import re

from minicondor.config import Config, ConfigError
from minicondor.model.concurrency_limits import parse_limits

_ROUNDING = 1e-9


class ConcurrencyLimits:
    def __init__(self, config: Config) -> None:
        self.in_use: dict[str, float] = {}
        """Has an entry for each limit that a claim holds or a job has asked for."""
        self._config = config

    def limit(self, name: str) -> float:
        config = self._config
        limit = config.real("CONCURRENCY_LIMIT_DEFAULT", math.inf)
        if not re.fullmatch(r"[\w.]+", name):
            return limit
        try:
            if "." in name:
                limit = config.real(f"CONCURRENCY_LIMIT_DEFAULT_{name.partition('.')[0]}", limit)
            return config.real(f"{name}_LIMIT", limit)
        except ConfigError:  # a user has named a macro that is no number
            return limit

    def exceeded_by(self, text: str) -> set[str]:
        return {
            name
            for name, amount in parse_limits(text)
            if self.in_use.setdefault(name, 0) + amount > self.limit(name) + _ROUNDING
        }

    def charge(self, text: str, sign: int = 1) -> None:
        for name, amount in parse_limits(text):
            self.in_use[name] = self.in_use.get(name, 0) + sign * amount
