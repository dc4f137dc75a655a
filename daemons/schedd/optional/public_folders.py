"""The schedd's side of public input files: the owners' folders, and their web server."""

import contextlib
import functools
import os
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import quote

import trio

from minicondor.config import Config
from minicondor.files.public import FOLDER_PREFIX, remove_stale, root_folder
from minicondor.model.accounts import Account
from minicondor.wire.message import Cause, Refused
from minicondor.wire.public_files import MakePublicFolder, PublicFolder

from ...host.interface import Host
from ...rpc.session import Commands, Exchange
from .children import Children

SERVER = "public_files"
SERVER_START_TIMEOUT = 3.0
MIN_CLEANUP_INTERVAL, MAX_CLEANUP_INTERVAL = 1.0, 3600.0


class PublicFolders:
    def __init__(self, host: Host, config: Config, children: Children, tasks: trio.Nursery) -> None:
        self._host = host
        self._root = root_folder(config)
        self._address = config.text("HTTP_PUBLIC_FILES_ADDRESS")
        self._stale_age = config.real("HTTP_PUBLIC_FILES_STALE_AGE")
        self._has_own_server = not config.get("HTTP_PUBLIC_FILES_ROOT_DIR")
        tasks.start_soon(self._keep_clean)
        if self._has_own_server:
            tasks.start_soon(children.keep_running, SERVER)

    def register(self, commands: Commands) -> None:
        commands.on(MakePublicFolder, self._make)

    async def _make(self, request: MakePublicFolder, shadow: Exchange[Any]) -> PublicFolder:
        if not (owner := self._host.accounts.find(request.owner)):
            raise Refused(Cause.NOT_FOUND, f"{request.owner} has no account here")
        server, folder = await self._server_address(), self._root / f"{FOLDER_PREFIX}{owner.name}"
        try:
            await self._host.disk.run_blocking(lambda: _make_folder(folder, owner))
        except OSError as error:
            raise Refused(Cause.UNAVAILABLE, f"cannot make {folder}: {error.strerror}") from None
        return PublicFolder(str(folder), f"http://{server}/{quote(folder.name)}")

    async def _server_address(self) -> str:
        if not self._has_own_server:
            if not self._address:
                raise Refused(Cause.UNAVAILABLE, "HTTP_PUBLIC_FILES_ADDRESS is not set")
            return self._address
        with trio.move_on_after(SERVER_START_TIMEOUT):
            while True:
                if (process := self._host.processes.find(SERVER)) and process.address:
                    return self._address or process.address.place
                await trio.sleep(0.1)
        raise Refused(Cause.UNAVAILABLE, "the web server is down; see `minicondor logs schedd`")

    async def _keep_clean(self) -> NoReturn:
        host = self._host
        while True:
            for folder in await host.disk.run_blocking(self._folders):
                if owner := host.accounts.find(folder.name.removeprefix(FOLDER_PREFIX)):
                    work = functools.partial(remove_stale, folder, host.now() - self._stale_age)
                    with contextlib.suppress(OSError):
                        await host.disk.run_as_user(owner, work)
            await trio.sleep(min(max(self._stale_age, MIN_CLEANUP_INTERVAL), MAX_CLEANUP_INTERVAL))

    def _folders(self) -> list[Path]:
        """A link that a user made must not lead the cleanup to another folder."""
        with contextlib.suppress(OSError):
            return [each for each in self._root.glob(f"{FOLDER_PREFIX}*") if not each.is_symlink()]
        return []


def _make_folder(folder: Path, owner: Account) -> None:
    """Others can fetch a copy whose name they know, but cannot list the names."""
    with contextlib.suppress(FileExistsError):
        folder.parent.mkdir()
        folder.parent.chmod(0o755)
    folder.mkdir(mode=0o700, exist_ok=True)
    # A site may let users write to the root folder, so this could be a link.
    opened = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        if os.fstat(opened).st_uid == os.geteuid() and not os.listdir(opened):
            os.fchmod(opened, 0o711)
            if os.geteuid() == 0:
                os.fchown(opened, owner.uid, owner.gid)
    finally:
        os.close(opened)
