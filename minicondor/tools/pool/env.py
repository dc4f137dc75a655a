"""minicondor env: the settings that select a pool, for a shell to evaluate."""

import json
import os
import shlex

from minicondor.tools.cli import Arguments, Command, Flag
from minicondor.tools.lifecycle.environment import pool_environment
from minicondor.tools.pool.flags import DIR, existing_pool, expect_no_words

COMMAND = Command(
    "minicondor env",
    summary="Print the settings that select the pool and put the condor_ names on PATH.",
    flags=[DIR, Flag("j|son", "print a JSON object")],
    epilogue='To apply them: eval "$(minicondor env)"',
)


@COMMAND.main
def main(args: Arguments) -> None:
    expect_no_words(args)
    variables = pool_environment(existing_pool(args), os.environ)
    if "json" in args:
        print(json.dumps(variables, indent=2))
    else:
        for name, value in variables.items():
            print(f"export {name}={shlex.quote(value)}")
