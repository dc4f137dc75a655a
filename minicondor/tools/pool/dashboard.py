"""minicondor dashboard: the pool in a browser."""

import os

from minicondor.config.process_records import daemons_command
from minicondor.tools.cli import Arguments, Command, Flag
from minicondor.tools.pool.flags import DIR, PORT, existing_pool, expect_no_words, port_of

COMMAND = Command(
    "minicondor dashboard",
    summary="Serve a read-only page on the pool, on 127.0.0.1, and print its secret address.",
    flags=[
        DIR,
        PORT,
        Flag("s|ecret-file", "keep the secret in this file, so that the address lasts", "FILE"),
    ],
)


@COMMAND.main
def main(args: Arguments) -> int:
    expect_no_words(args)
    port, secret_file = port_of(args), args.value("secret-file") or ""
    command = daemons_command("dashboard", existing_pool(args).path, port, secret_file)
    os.execv(command[0], command)
