"""One user's stored credentials: a file for each, which only the pool's own account can reach.

Every call blocks. Whoever writes holds `locked`; a reader finds the old file or the new.
"""

import contextlib
from pathlib import Path

import msgspec

from minicondor.atomic import locked_folder
from minicondor.errors import MinicondorError
from minicondor.model.oauth import CredentialName, Permissions
from minicondor.security.private_files import write_private

LAYOUT = "credentials.1"
"""The folder in the spool. The number is the version of the layout and of `StoredCredential`."""


class StoredCredential(msgspec.Struct):
    """The field names are a stored format."""

    name: CredentialName
    permissions: Permissions
    access_token: str = ""
    refresh_token: str = ""
    expires: float | None = None
    """When the access token does."""
    refresh_at: float = 0.0
    is_revoked: bool = False

    def __repr__(self) -> str:
        return f"<credential {self.name}>"

    def is_due(self, now: float) -> bool:
        return bool(self.refresh_token) and not self.is_revoked and now >= self.refresh_at

    def has_expired(self, now: float) -> bool:
        return self.expires is not None and now >= self.expires


class CredentialStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: CredentialName) -> Path:
        return self.folder / f"{name.checked()}.json"

    def candidate(self, name: CredentialName) -> Path:
        """A new refresh token waits there until it is known to work."""
        return self.folder / f"{name.checked()}.new"

    def paths(self) -> list[Path]:
        return sorted(self.folder.glob("*.json"))

    def locked(self) -> contextlib.AbstractContextManager[None]:
        for folder in (self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, exist_ok=True)
        return locked_folder(self.folder)

    def read(self, path: Path) -> StoredCredential | None:
        try:
            return msgspec.json.decode(path.read_bytes(), type=StoredCredential)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError:
            fix = "store it again, or delete it, with mc_store_cred"
            raise MinicondorError(f"the credential {path.stem} is damaged; {fix}") from None

    def write(self, path: Path, credential: StoredCredential) -> None:
        write_private(path, msgspec.json.encode(credential))
