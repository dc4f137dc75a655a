"""Which levels an identity holds: the ALLOW_* and DENY_* knobs."""

from fnmatch import fnmatchcase

from minicondor.config import Config
from minicondor.security.levels import IMPLIED, Level, Principal, with_implied


def levels_of(identity: str, config: Config, pool_owner: str) -> frozenset[Level]:
    """Whoever runs the pool can read its keys anyway, so is allowed everything."""
    if identity == f"{pool_owner}@{config.text('UID_DOMAIN')}":
        return frozenset(IMPLIED)

    def listed(knob: str) -> bool:
        return any(fnmatchcase(identity, pattern) for pattern in patterns_in(config, knob))

    allowed = [level for level in IMPLIED if listed(f"ALLOW_{level}")]
    if any(fnmatchcase(identity, f"*@{name}") for name in config.words("FLOCK_FROM")):
        allowed.append(Level.ADVERTISE_SCHEDD)
    # Whoever may not READ may not WRITE either, and so on up.
    denied = {level for level in IMPLIED if listed(f"DENY_{level}")}
    return with_implied(level for level in allowed if level not in denied) - {
        level for level in IMPLIED if with_implied([level]) & denied
    }


def sees_all_jobs(user: Principal, config: Config) -> bool:
    return Level.ADMINISTRATOR in user.levels or config.text("QUEUE_PUBLIC_ATTRS") == "*"


def patterns_in(config: Config, knob: str) -> list[str]:
    """An entry that names a host is an error, since a DENY that silently did nothing is unsafe."""
    patterns = [word.removesuffix("/*") for word in config.words(knob)]
    for pattern in patterns:
        if "/" in pattern or not ("@" in pattern or pattern == "*"):
            problem = f"{knob} lists {pattern}, but minicondor goes by identity, not by host"
            raise config.error(knob, f"{problem}; write USER@DOMAIN, where * is a wildcard")
    return patterns


def check_lists(config: Config) -> None:
    for level in IMPLIED:
        patterns_in(config, f"ALLOW_{level}")
        patterns_in(config, f"DENY_{level}")
