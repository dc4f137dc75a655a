"""mc_token_fetch: get a token from a daemon that knows who you are already."""

from minicondor.tools.cli import Arguments, Command, Flag
from minicondor.tools.tokens.flags import (
    DAEMON_FLAGS,
    TOKEN_FLAGS,
    chosen_daemon,
    output_token,
    token_limits,
)
from minicondor.wire.credentials import FetchToken

COMMAND = Command(
    "mc_token_fetch",
    summary="Get a token for yourself, to use on another host. It can do no more than you can.",
    flags=[*TOKEN_FLAGS, Flag("k|ey", "have it signed with this key", "NAME"), *DAEMON_FLAGS],
    unsupported="debug",
)


@COMMAND.main
def main(args: Arguments) -> None:
    request = FetchToken(*token_limits(args), args.value("key"))
    output_token(args, chosen_daemon(args).call(request).token.value.decode())
