"""Security"""

from minicondor.config.knob import Kind, Knob

_DAEMONS = "condor@$(TRUST_DOMAIN)"
_PILOTS = "pilot+*@$(UID_DOMAIN)"
_ALLOWED = {
    "READ": "*",
    "WRITE": "*",
    "ADMINISTRATOR": "root@$(UID_DOMAIN)",
    "DAEMON": _DAEMONS,
    "NEGOTIATOR": _DAEMONS,
    "ADVERTISE_STARTD": f"execute+*@$(TRUST_DOMAIN) {_PILOTS}",
    "ADVERTISE_SCHEDD": "submit+*@$(TRUST_DOMAIN) flock+*@$(TRUST_DOMAIN)",
    "ADVERTISE_MASTER": f"execute+*@$(TRUST_DOMAIN) submit+*@$(TRUST_DOMAIN) {_PILOTS}",
}

KNOBS = (
    Knob(
        "SEC_TOKEN_POOL_SIGNING_KEY_FILE",
        Kind.PATH,
        "$(SEC_PASSWORD_DIRECTORY)/POOL",
        "The signing key named POOL.",
    ),
    Knob("SEC_TOKEN_ISSUER_KEY", Kind.TEXT, "POOL", "The key that signs new tokens."),
    Knob(
        "SEC_TOKEN_FETCH_ALLOWED_SIGNING_KEYS",
        Kind.WORDS,
        "$(SEC_TOKEN_ISSUER_KEY)",
        "The keys that `mc_token_fetch -key` may name.",
    ),
    Knob(
        "SEC_ISSUED_TOKEN_EXPIRATION",
        Kind.INTEGER,
        "-1",
        "If above 0, the most seconds that a fetched token lasts.",
    ),
    Knob(
        "SEC_TOKEN_MAX_AGE",
        Kind.REAL,
        "-1",
        "If above 0, any token expires at this age in seconds.",
    ),
    Knob(
        "SEC_TOKEN_REVOCATION_EXPR",
        Kind.EXPRESSION,
        None,
        "Tests a token's claims (sub, jti, iat, ...). Any result but false revokes the token.",
    ),
    Knob("SEC_ENABLE_TOKEN_REQUEST", Kind.BOOLEAN, "true", "Whether mc_token_request works."),
    *(
        Knob(f"ALLOW_{level}", Kind.WORDS, who, f"Identities allowed {level}; * is a wildcard.")
        for level, who in _ALLOWED.items()
    ),
    *(
        Knob(f"DENY_{level}", Kind.WORDS, None, f"Identities denied {level} access.")
        for level in _ALLOWED
    ),
)
