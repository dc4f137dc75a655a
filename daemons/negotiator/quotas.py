"""Accounting groups, and their quotas as the configuration sets them."""

from typing import NamedTuple

from minicondor.config import Config
from minicondor.model.submitters import NO_GROUP, group_of


class Quota(NamedTuple):
    group: str
    parent: str
    amount: float
    accepts_surplus: bool


def quotas(config: Config, pool_weight: float) -> list[Quota]:
    """Parents come before their children. Fractions that add up to more than 1 are scaled down."""
    names = sorted({name.lower(): name for name in config.words("GROUP_NAMES")}.values(), key=len)
    parents = {name: group_of(name.rpartition(".")[0], names) for name in names}
    fractions = {name: max(0, config.real(f"GROUP_QUOTA_DYNAMIC_{name}", 0)) for name in names}
    amounts, found = {NO_GROUP: pool_weight}, []
    for name, parent in parents.items():
        siblings = sum(fractions[other] for other in names if parents[other] == parent)
        dynamic = amounts[parent] * fractions[name] / max(1, siblings)
        amounts[name] = max(0, config.real(f"GROUP_QUOTA_{name}", dynamic))
        surplus = config.boolean("GROUP_ACCEPT_SURPLUS")
        surplus = config.boolean(f"GROUP_ACCEPT_SURPLUS_{name}", surplus)
        found.append(Quota(name, parent, amounts[name], surplus))
    return found
