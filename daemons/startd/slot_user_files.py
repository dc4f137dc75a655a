"""Removing what a slot user has in the folders that everybody may write to."""

from minicondor.config import Config
from minicondor.model.accounts import Account

from ..host.interface import Host
from ..host.process_families import TIMED_OUT
from .job_users import is_borrowed_uid

SHARED_FOLDERS = ("/tmp/", "/var/tmp/", "/dev/shm/", "/dev/mqueue/", "/run/lock/")
PATIENCE = 30.0
_REMOVE = 'chmod -R u+rwx "$@"; rm -rf "$@"'


async def remove_shared_files(host: Host, config: Config, user: Account) -> None:
    """The next holder of the uid is a stranger. It is done as the user, so no link can mislead."""
    if not is_borrowed_uid(host, config, user):
        return  # an account's files may be somebody's work
    command = ["find", *SHARED_FOLDERS, "-xdev", "-user", str(user.uid), "-prune"]
    command += ["-exec", "sh", "-c", _REMOVE, "sh", "{}", "+"]
    if (await host.families.run_command(command, user, PATIENCE)).status == TIMED_OUT:
        host.log.info(f"files of {user.name} may be left in /tmp: searching it took too long")
