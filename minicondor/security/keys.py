"""Signing keys, in HTCondor's file format and with its derivation."""

import hmac
import itertools
import os
import re
from pathlib import Path

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.security.capabilities import Secret
from minicondor.security.private_files import read_private, write_private

POOL = "POOL"
_SCRAMBLE = b"\xde\xad\xbe\xef"


def derive_key(name: str, file_content: bytes) -> Secret:
    secret = bytes(a ^ b for a, b in zip(file_content, itertools.cycle(_SCRAMBLE)))
    if name == POOL:
        secret *= 2
    # One block of HKDF (RFC 5869). Loading `cryptography` for it would cost a pool 10 MiB.
    extracted = hmac.digest(b"htcondor", secret, "sha256")
    return Secret(hmac.digest(extracted, b"master jwt\x01", "sha256"))


class Keyring:
    """The signing keys on this host. Files are read at each use, so changes count at once."""

    def __init__(self, config: Config) -> None:
        self._folder = config.path("SEC_PASSWORD_DIRECTORY")
        self._pool_key = config.path("SEC_TOKEN_POOL_SIGNING_KEY_FILE")

    def names(self) -> list[str]:
        return sorted(self._files())

    def key(self, name: str) -> Secret | None:
        path = self._files().get(name)
        return derive_key(name, read_private(path)) if path else None

    def create(self, name: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9._-]*", name):
            raise MinicondorError(f"{name!r} cannot name a key; use letters, digits and . _ -")
        write_private(self._pool_key if name == POOL else self._folder / name, os.urandom(64))

    def _files(self) -> dict[str, Path]:
        files = {path.name: path for path in self._folder.glob("[!.]*")} | {POOL: self._pool_key}
        return {name: path for name, path in files.items() if os.path.isfile(path)}
