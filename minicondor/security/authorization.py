"""Which levels an identity holds: the ALLOW_* and DENY_* knobs."""

from fnmatch import fnmatchcase

from minicondor.config import Config
from minicondor.security.levels import IMPLIED, Level, with_implied

DAEMON_USER = "condor"


def levels_of(identity: str, config: Config, pool_owner: str) -> frozenset[Level]:
    """Whoever runs the pool can read its keys anyway, so is allowed everything."""
    if identity == f"{pool_owner}@{config.text('UID_DOMAIN')}":
        return frozenset(IMPLIED)

    def listed(knob: str) -> bool:
        return any(fnmatchcase(identity, pattern) for pattern in config.words(knob))

    denied = {level for level in IMPLIED if listed(f"DENY_{level}")}
    allowed = (level for level in IMPLIED if listed(f"ALLOW_{level}") and level not in denied)
    return with_implied(allowed) - denied
