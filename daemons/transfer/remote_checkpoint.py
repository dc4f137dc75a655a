"""`checkpoint_destination`: a checkpoint's files go to a URL, and only their list to the spool.

Plugins cannot delete, so checkpoints take turns in two folders. The manifest in the spool names the
folder that is whole, and the next checkpoint goes to the other. `checkpoint_cleanup` removes both.
"""

import contextlib
import errno
import hashlib
import json
import os
import stat
from collections.abc import Iterator

import msgspec

from minicondor.classad import ClassAd
from minicondor.files.errors import TransferError, file_error, read_error
from minicondor.files.plan import Target, TransferItem, TransferPlan, is_safe
from minicondor.files.walk import Entry, Listing
from minicondor.model.safe_open import safe_open_nonblocking

from .failures import Direction
from .plugin_call import TransferRequest, redact_urls
from .transfer_stats import TransferStats
from .url_transfers import UrlTransfers
from .user_files import UserFiles

MANIFEST = "_condor_checkpoint_MANIFEST"
TURNS = "0000", "0001"
MAX_FILE_SIZE = 128 << 20
"""A schedd reads the manifest, which the job's owner can replace."""


class SavedFile(msgspec.Struct):
    name: str
    mode: int
    sha256: str = ""


class Manifest(msgspec.Struct):
    """The field names are a stored format."""

    folder: str
    """Below the job's `checkpoint_destination`."""
    files: list[SavedFile]
    earlier: list[str] = []
    """The files that earlier checkpoints uploaded, each as TURN/NAME."""

    def uploaded(self) -> list[str]:
        turn = self.folder.rpartition("/")[2]
        own = (f"{turn}/{each.name}" for each in self.files if each.sha256)
        return sorted({*self.earlier, *own})


def job_folder(job: ClassAd) -> str:
    return job.text("GlobalJobId", "").replace("#", "_")


class RemoteCheckpoint:
    def __init__(
        self, plan: TransferPlan, files: UserFiles, urls: UrlTransfers, sandbox: str
    ) -> None:
        self._plan = plan
        self._files = files
        self._urls = urls
        self._sandbox = sandbox
        # Beside the sandbox, where the job cannot remove them.
        self._committed, self._next = f"{sandbox}.manifest", f"{sandbox}.manifest.next"

    async def upload(self, listing: Listing) -> TransferItem:
        """Gives the manifest, to be sent to the spool. Call `commit` once it is there."""
        requests = await self._files.do(self._write_manifest, listing)
        await self._move(requests, upload=True)
        return TransferItem(self._next, MANIFEST)

    async def commit(self) -> None:
        await self._files.do(os.replace, self._next, self._committed)

    async def download(self) -> None:
        """Fetch and check the files of the manifest that came from the spool, if one did."""
        if manifest := await self._files.do(self._take_manifest):
            await self._move(await self._files.do(self._make_room, manifest), upload=False)
            await self._files.do(self._verify, manifest)

    def remove(self) -> None:
        for path in (self._committed, self._next):
            with contextlib.suppress(OSError):
                os.unlink(path)

    async def _move(self, requests: list[TransferRequest], *, upload: bool) -> None:
        if requests:
            await self._urls.move(requests, TransferStats(Direction.CHECKPOINT), upload=upload)

    def _url(self, manifest: Manifest, name: str) -> str:
        return Target(self._plan.checkpoint_destination, f"{manifest.folder}/{name}").url or ""

    def _write_manifest(self, listing: Listing) -> list[TransferRequest]:
        entries: list[Entry] = []
        for entry in listing:
            if isinstance(entry, TransferError):
                raise entry
            entries.append(entry)
        last = read_manifest(self._committed)
        turn = TURNS[bool(last and last.folder.endswith(TURNS[0]))]
        saved = [SavedFile(e.name, e.mode, "" if e.is_folder else _sha256(e.path)) for e in entries]
        manifest = Manifest(
            f"{job_folder(self._plan.job)}/{turn}", saved, last.uploaded() if last else []
        )
        with _as_transfer_error(self._next), open(self._next, "w") as file:
            json.dump(msgspec.to_builtins(manifest), file, indent=1)  # names need not be UTF-8
        files = (entry for entry in entries if not entry.is_folder)
        return [TransferRequest(self._url(manifest, each.name), each.path) for each in files]

    def _take_manifest(self) -> Manifest | None:
        with contextlib.suppress(FileNotFoundError):
            os.replace(f"{self._sandbox}/{MANIFEST}", self._committed)
        return read_manifest(self._committed)

    def _make_room(self, manifest: Manifest) -> list[TransferRequest]:
        """An input of the same name must not pass for a file that did not arrive."""
        requests = []
        for each in manifest.files:
            with _as_transfer_error(path := f"{self._sandbox}/{each.name}"):
                if stat.S_ISDIR(each.mode):
                    os.makedirs(path, exist_ok=True)
                    continue
                if os.path.lexists(path):
                    os.unlink(path)
            requests.append(TransferRequest(self._url(manifest, each.name), path))
        return requests

    def _verify(self, manifest: Manifest) -> None:
        for each in manifest.files:
            path = f"{self._sandbox}/{each.name}"
            if each.sha256 and _sha256(path) != each.sha256:
                url = redact_urls(self._url(manifest, each.name))
                text = f"{url} has changed since the checkpoint was saved (its SHA-256 differs)"
                raise TransferError(errno.EBADMSG, f"{text}; restore it, or submit the job afresh")
            if each.sha256:
                os.chmod(path, stat.S_IMODE(each.mode))


def read_manifest(path: str) -> Manifest | None:
    try:
        with open(path, opener=safe_open_nonblocking) as file:
            manifest = msgspec.convert(json.loads(file.read(MAX_FILE_SIZE)), Manifest)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise TransferError(
            errno.EBADMSG, f"the checkpoint's manifest is damaged: {error}"
        ) from None
    if not all(
        map(is_safe, [manifest.folder, *manifest.earlier, *(each.name for each in manifest.files)])
    ):
        raise TransferError(errno.EPERM, "the checkpoint's manifest names a file outside it")
    return manifest


def _sha256(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise read_error(path, error) from None


@contextlib.contextmanager
def _as_transfer_error(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise file_error("write", path, error) from None
