"""mc_ping: show the identity and the authorization levels that a daemon gives you."""

from minicondor.security.levels import IMPLIED, Level, why_login_lacks
from minicondor.tools.cli import Arguments, Command, Flag
from minicondor.tools.tokens.flags import DAEMON_FLAGS, chosen_daemon, parse_levels
from minicondor.wire.methods import SITE_METHODS

COMMAND = Command(
    "mc_ping",
    usage="[FLAG ...] [LEVEL ... | ALL]",
    summary="Log in to a daemon, and say whether you hold these levels (by default READ).",
    flags=[
        *DAEMON_FLAGS,
        Flag("q|uiet", "print nothing; the exit status is 0 if every level is held"),
        Flag("ta|ble", "one row for each level"),
        Flag("v|erbose", "also say how you logged in, and all that you hold"),
    ],
    unsupported="config debug",
)


@COMMAND.main
def main(args: Arguments) -> int:
    everything = "ALL" in map(str.upper, args.words)
    asked = list(IMPLIED) if everything else parse_levels(args.words) or [Level.READ]
    peer, style = chosen_daemon(args), args.one_of("quiet", "table", "verbose")
    method, welcome = peer.with_connection(lambda link: (link.method, link.welcome))
    if style == "verbose":
        print(f"Destination: {peer.address or f'the local {peer.daemon}'}")
        print(f"Authenticated using: {method}")
        if welcome.proved_name:
            print(f"Authenticated as: {welcome.proved_name}")
        print(f"Identity: {welcome.identity}\nLevels: {' '.join(welcome.levels)}")
    if style == "table":
        print(f"{'Instruction':17}{'Authentication':15}{'Decision':9}Identity")
    for level in asked if style != "quiet" else ():
        decision = "ALLOW" if level in welcome.levels else "DENY"
        if style == "table":
            print(f"{level:17}{method:15}{decision:9}{welcome.identity}")
        elif level in welcome.levels:
            print(f"{level} succeeded as {welcome.identity}, using {method}.")
        elif level in welcome.out_of_scope and method in SITE_METHODS:
            print(f"{level} failed: {why_login_lacks(method, level)}.")
        elif level in welcome.out_of_scope:
            print(f"{level} failed: your token lacks that scope; get one with -authz {level}.")
        else:
            print(f"{level} failed: {welcome.identity} is left out by ALLOW_ or DENY_{level}.")
    return 0 if set(asked) <= set(welcome.levels) else 1
