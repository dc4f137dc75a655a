"""Security"""

from minicondor.config.knob import Kind, Knob

_DAEMONS = "condor@$(TRUST_DOMAIN)"
_ALLOWED = {
    "READ": "*",
    "WRITE": "*",
    "ADMINISTRATOR": "root@$(UID_DOMAIN)",
    "DAEMON": _DAEMONS,
    "NEGOTIATOR": _DAEMONS,
    "ADVERTISE_STARTD": None,
    "ADVERTISE_SCHEDD": None,
    "ADVERTISE_MASTER": None,
}

KNOBS = (
    Knob(
        "SEC_TOKEN_POOL_SIGNING_KEY_FILE",
        Kind.PATH,
        "$(SEC_PASSWORD_DIRECTORY)/POOL",
        "The signing key named POOL.",
    ),
    *(
        Knob(f"ALLOW_{level}", Kind.WORDS, who, f"Identities that hold {level}; * is a wildcard.")
        for level, who in _ALLOWED.items()
    ),
    *(
        Knob(f"DENY_{level}", Kind.WORDS, None, f"Identities that never hold {level}.")
        for level in _ALLOWED
    ),
)
