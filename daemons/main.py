"""The program through which the `minicondor` command reaches the daemons' code."""

import contextlib
import importlib
import os
import sys

import trio

from minicondor.config import PoolFolder
from minicondor.errors import MinicondorError
from minicondor.tools.cli import run

from .linux.accounts import RealAccounts, file_rights_of


def main(arguments: list[str]) -> int:
    _import_jwt_for_hmac_only()
    from .linux.daemon import spawner
    from .linux.jobs import process_families
    from .programs import PROGRAMS

    match arguments:
        case ["master", folder]:
            spawner.start_master(PoolFolder(folder), PROGRAMS)
        case ["spawner", folder]:
            spawner.replace_spawner(PoolFolder(folder), PROGRAMS)
        case ["sweep", folder]:
            trio.run(process_families.clear_all, PoolFolder(folder))
        case ["dashboard", folder, port, secret_file]:
            from .dashboard.dashboard import main as serve

            return run(lambda: serve(PoolFolder(folder), int(port), secret_file, _rights_of))
        case _:
            sys.exit("The `minicondor` command runs this program; see `minicondor --help`.")
    return 0


def _import_jwt_for_hmac_only() -> None:
    """PyJWT loads `cryptography` if it finds it, for algorithms that IDTOKENS do not use."""
    if "cryptography" not in sys.modules:
        sys.modules["cryptography"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("jwt")
        finally:
            del sys.modules["cryptography"]


def _rights_of(name: str) -> contextlib.AbstractContextManager[None]:
    """Root never opens a path that a user chose."""
    if os.geteuid() != 0:
        return contextlib.nullcontext()
    if account := RealAccounts().find(name):
        return file_rights_of(account)
    raise MinicondorError(f"there is no account named {name} on this host")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
