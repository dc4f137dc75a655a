"""Which accounting group and user a job may be charged to."""

from fnmatch import fnmatchcase

from minicondor.classad import ClassAd, Value
from minicondor.config import Config

ACCOUNTING_ATTRIBUTES = ("AcctGroupUser", "AcctGroup", "AccountingGroup")
NICE_GROUP = "nice-user"


def why_forbidden(config: Config, user: str, job: ClassAd, attribute: str) -> str | None:
    """Why this user may not give one of ACCOUNTING_ATTRIBUTES the value that it has in the job."""
    value = job.get(attribute, Value.Undefined)
    if value is Value.Undefined or _is_listed(config, user, "ACCOUNTING_SUPER_USERS"):
        return None
    if not isinstance(value, str):  # an expression's value could change after this check
        return f"{attribute} must be a plain string, and is {job.lookup(attribute)}"
    if attribute == "AcctGroup":
        group = value
    elif value in ("", user):
        return None
    elif attribute == "AccountingGroup" and value.endswith(f".{user}") and value != f".{user}":
        group = value.removesuffix(f".{user}")
    else:
        return (
            f"{user} may not charge a job to {value}. Set accounting_group_user = {user}, "
            "or ask the pool's administrator to add you to ACCOUNTING_SUPER_USERS"
        )
    for known in config.words("GROUP_NAMES"):
        if known != group and known.lower() == group.lower():  # it would be a fresh account
            return f"the accounting group {group} is spelled {known} in this pool"
    knob = f"GROUP_MEMBERS_{group}"
    if group in ("", NICE_GROUP) or _is_listed(config, user, knob):
        return None
    return (
        f"{user} is not a member of the accounting group {group}. Leave out accounting_group, "
        f"or ask the pool's administrator to add you to {knob}"
    )


def _is_listed(config: Config, user: str, knob: str) -> bool:
    return any(fnmatchcase(user, pattern) for pattern in config.words(knob))
