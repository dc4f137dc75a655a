"""minicondor dashboard: the pool in a browser."""

import os

from minicondor.config.process_records import daemons_command
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.pool.flags import DIR, existing_pool, expect_no_words

COMMAND = Command(
    "minicondor dashboard",
    summary="Serve a read-only page on the pool, on 127.0.0.1, and print its secret address.",
    flags=[
        DIR,
        Flag("p|ort", "listen on this port; by default on any that is free", "PORT"),
        Flag("s|ecret-file", "keep the secret in this file, so that the address lasts", "FILE"),
    ],
)


@COMMAND.main
def main(args: Arguments) -> int:
    expect_no_words(args)
    if (port := args.integer("port", minimum=0) or 0) > 65535:
        raise UsageError(f"--port needs a number of at most 65535, not {port}")
    secret_file = args.value("secret-file") or ""
    command = daemons_command("dashboard", existing_pool(args).path, port, secret_file)
    os.execv(command[0], command)
