"""minicondor env: the settings that select a pool, for a shell to evaluate."""

import importlib.util
import json
import os
import shlex
import shutil

from minicondor.tools.cli import Arguments, Command, Flag, warn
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
    variables = pool_environment(pool := existing_pool(args), os.environ)
    hint = ""
    if "CONDOR_CONFIG" not in variables:
        where = f" --dir {shlex.quote(str(pool.path))}" if "dir" in args else ""
        hint = "HTCondor's own tools and bindings need this pool's gateway; "
        hint += f"run `minicondor up --cedar{where}`, and then this again"
        if _has_real_clients():
            warn(hint)
    if "json" in args:
        print(json.dumps(variables, indent=2))
    else:
        for name, value in variables.items():
            print(f"export {name}={shlex.quote(value)}")
        if hint.isprintable() and hint:
            print(f"# {hint}")


def _has_real_clients() -> bool:
    tool = shutil.which("condor_submit")
    is_real = tool and os.path.basename(os.path.realpath(tool)) != "mc_submit"
    return bool(is_real or any(map(importlib.util.find_spec, ("htcondor2", "htcondor"))))
