"""Token revocation: by `minicondor revoke`, or by an expression."""

from fnmatch import fnmatchcase

import msgspec

from minicondor.atomic import locked_folder
from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.security.identities import pilot_of
from minicondor.security.private_files import write_private
from minicondor.security.tokens import BadToken, Claims

FORMAT = 1
_FILE = ".revoked"


class Revoked(msgspec.Struct):
    """Stored beside the keys, so any host that can verify a token can see if it is revoked."""

    format: int = FORMAT
    ids: list[str] = msgspec.field(default_factory=list)
    identities: dict[str, float] = msgspec.field(default_factory=dict)
    """For each pattern, the time until which its tokens were issued."""

    @classmethod
    def read(cls, config: Config) -> "Revoked":
        path = config.path("SEC_PASSWORD_DIRECTORY") / _FILE
        try:
            revoked = msgspec.json.decode(path.read_bytes(), type=cls)
        except FileNotFoundError:
            return cls()
        except (OSError, msgspec.MsgspecError) as error:
            text = f"cannot read {path} ({error}); no token counts until it is mended or removed"
            raise MinicondorError(text) from None
        if revoked.format > FORMAT:
            raise MinicondorError(f"{path} was written by a newer minicondor; upgrade this one")
        return revoked

    def covers(self, claims: Claims) -> bool:
        pilot = pilot_of(claims.identity)
        names = list(filter(None, (claims.identity, claims.via, pilot and pilot[1])))
        return claims.id in self.ids or any(
            claims.issued <= until and fnmatchcase(name, pattern)
            for pattern, until in self.identities.items()
            for name in names
        )


def revoke(config: Config, ids: list[str], identities: list[str], now: float) -> None:
    path = config.path("SEC_PASSWORD_DIRECTORY")
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked_folder(path):
        revoked = Revoked.read(config)
        revoked.ids = sorted({*revoked.ids, *ids})
        revoked.identities |= dict.fromkeys(identities, now)
        write_private(path / _FILE, msgspec.json.format(msgspec.json.encode(revoked)) + b"\n")


def check_not_expired_or_revoked(claims: Claims, config: Config, now: float) -> None:
    """Raise BadToken if the token has expired or been revoked."""
    whose, fix = f"the token of {claims.identity}", "get a new one with mc_token_request"
    if claims.expired(now):
        raise BadToken(f"{whose} expired {now - claims.expires:.0f} s ago; {fix}")
    if 0 < config.real("SEC_TOKEN_MAX_AGE") < now - claims.issued:
        raise BadToken(f"{whose} has expired, being older than SEC_TOKEN_MAX_AGE; {fix}")
    if Revoked.read(config).covers(claims):
        raise BadToken(f"{whose} was revoked; {fix}")
    if (rule := config.expression("SEC_TOKEN_REVOCATION_EXPR")) is not None:
        plain = {k: v for k, v in claims.payload.items() if isinstance(v, str | int | float)}
        verdict = rule.eval(ClassAd(plain))
        if verdict is True:
            raise BadToken(f"{whose} was revoked by SEC_TOKEN_REVOCATION_EXPR; {fix}")
        if not (isinstance(verdict, bool | float) or type(verdict) is int) or verdict:
            raise BadToken(
                f"{whose} counts as revoked, since SEC_TOKEN_REVOCATION_EXPR is neither true nor "
                "false of it; the pool's owner should compare with =?="
            )
