"""Which login methods each end uses: the knobs SEC_*_AUTHENTICATION_METHODS."""

from collections.abc import Iterator

from minicondor.config import Config
from minicondor.security.levels import IMPLIED, Level
from minicondor.wire.handshake import Method
from minicondor.words import did_you_mean

SITE_METHODS = (Method.KERBEROS, Method.MUNGE, Method.SCITOKENS, Method.SSL)
_SPELLINGS = {method.value: method for method in (Method.LOCAL, Method.TOKEN, *SITE_METHODS)}
_SPELLINGS |= dict.fromkeys(("TOKEN", "TOKENS", "IDTOKEN"), Method.TOKEN)
_SPELLINGS["SCITOKEN"] = Method.SCITOKENS
_CLIENT_DEFAULT = (Method.TOKEN, Method.KERBEROS, Method.SCITOKENS, Method.SSL)


def server_methods(config: Config) -> dict[str, list[str]]:
    """The site's methods that a daemon accepts, and the levels that each can give."""
    accepted: dict[str, list[str]] = {}
    for level in IMPLIED:
        contexts = [level, *["DAEMON"] * level.startswith("ADVERTISE"), "DEFAULT"]
        context = next((each for each in contexts if config.text(_knob(each))), "DEFAULT")
        for method in _listed(config, context):
            if method in SITE_METHODS:
                accepted.setdefault(method, []).append(level)
    if not (config.text(_knob(Level.READ)) or config.text(_knob("DEFAULT"))):
        return {method: [Level.READ, *levels] for method, levels in accepted.items()}
    return accepted


def client_methods(config: Config, offered: dict[str, list[str]]) -> list[Method]:
    """What a tool tries on a daemon of another host, in order."""
    methods = _listed(config, "CLIENT")
    if not methods and config.text(_knob("DEFAULT")):
        methods = list(dict.fromkeys([*_listed(config, "DEFAULT"), Method.TOKEN]))
    methods = methods or [m for m in _CLIENT_DEFAULT if m is Method.TOKEN or m in offered]
    # A login does not know what it will be used for, so one that could not submit comes last.
    return sorted(methods, key=lambda m: m in offered and Level.WRITE not in offered[m])


def unmet_wishes(config: Config) -> Iterator[str]:
    """Warnings of a method that there is not, and of a protection that cannot be turned off."""
    for context in ("DEFAULT", "CLIENT", *IMPLIED):
        for what in ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY"):
            wish = config.text(knob := f"SEC_{context}_{what}").upper()
            if wish not in ("", "REQUIRED", "PREFERRED", "OPTIONAL"):
                yield str(config.error(knob, f"{what.lower()} is always on, as for REQUIRED"))
        for word in config.words(knob := _knob(context)):
            if word.upper() not in _SPELLINGS:
                guess = did_you_mean(word, list(_SPELLINGS))
                yield str(config.error(knob, f"minicondor has no login method {word}{guess}"))


def _listed(config: Config, context: str) -> list[Method]:
    """Without FS, which is the Unix socket and always works."""
    found = dict.fromkeys(_SPELLINGS.get(word.upper()) for word in config.words(_knob(context)))
    return [method for method in found if method and method is not Method.LOCAL]


def _knob(context: str) -> str:
    return f"SEC_{context}_AUTHENTICATION_METHODS"
