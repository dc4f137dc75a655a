"""The folder in the spool that holds one owner's spooled files and checkpoints."""

import contextlib

from minicondor.config import Config
from minicondor.files.spool import owners_folder
from minicondor.model.accounts import Account

from ...execute.scratch import make_scratch


def make_owners_folder(config: Config, owner: Account) -> None:
    """If this fails, whoever needs it finds out why."""
    with contextlib.suppress(OSError):
        folder = owners_folder(config.path("SPOOL"))
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)
        make_scratch(folder / owner.name, owner)
