"""mc_token_create: sign a token with a key on this host."""

import time

from minicondor.config import load_config
from minicondor.errors import MinicondorError
from minicondor.security.keys import Keyring
from minicondor.security.tokens import issue_token
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.tokens.flags import TOKEN_FLAGS, output_token, token_limits

COMMAND = Command(
    "mc_token_create",
    usage="-identity USER@DOMAIN [FLAG ...]",
    summary="Sign a token. Only whoever runs the central manager can read its keys.",
    flags=[
        Flag("i|dentity", "whose token it is; a bare name gets UID_DOMAIN", "USER@DOMAIN"),
        Flag("k|ey", "sign with this key, not with SEC_TOKEN_ISSUER_KEY", "NAME"),
        Flag("new-key", "make that key, if it does not exist"),
        *TOKEN_FLAGS,
    ],
    unsupported="debug",
)


@COMMAND.main
def main(args: Arguments) -> None:
    (levels, lifetime), config = token_limits(args), load_config()
    if not (identity := args.value("identity")):
        raise UsageError("say whose token it is, with -identity USER@DOMAIN")
    if "@" not in identity:
        identity += f"@{config.text('UID_DOMAIN')}"
    keyring, name = Keyring(config), args.value("key") or config.text("SEC_TOKEN_ISSUER_KEY")
    if "new-key" in args and name not in keyring.names():
        keyring.create(name)
    if not (key := keyring.key(name)):
        folder, others = config.path("SEC_PASSWORD_DIRECTORY"), ", ".join(keyring.names())
        fix = f"there are {others}, and -new-key makes another" if others else "try mc_token_fetch"
        raise MinicondorError(f"you can read no key named {name} in {folder}; {fix}")
    issuer, now = config.text("TRUST_DOMAIN"), time.time()
    token = issue_token(
        name, key, issuer=issuer, identity=identity, now=now, levels=levels, lifetime=lifetime
    )
    output_token(args, token.reveal())
