"""The folders in which tokens are kept, and choosing the ones to show to a server."""

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.security.private_files import read_private, write_private
from minicondor.security.tokens import BadToken, Token

_DAEMON_SUFFIX = "_auto_generated_token"


def users_folder(config: Config) -> Path:
    """In a pool that somebody else runs, SEC_TOKEN_DIRECTORY is theirs; ours is HTCondor's."""
    folder = config.path("SEC_TOKEN_DIRECTORY")
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    return folder if os.access(nearest, os.W_OK) else Path.home() / ".condor" / "tokens.d"


def daemon_token_file(folder: Path, daemon: str) -> Path:
    return folder / f"{daemon.upper()}{_DAEMON_SUFFIX}"


def store_token(path: Path, token: str) -> None:
    write_private(path, f"{token}\n".encode())


def token_files(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return sorted(path for path in folder.glob("[!.#]*") if not path.name.endswith("~"))
    return []


def tokens_in(path: Path) -> Iterator[Token]:
    yield from parse_tokens(read_private(path))


def parse_tokens(content: bytes) -> Iterator[Token]:
    for line in content.decode(errors="replace").splitlines():
        with contextlib.suppress(BadToken):
            yield Token.parse(line)


def stored_tokens(folder: Path, daemon: str | None = None) -> Iterator[Token]:
    """The tokens in a folder, in the order of their files. A daemon's own comes first."""
    files = [path for path in token_files(folder) if not path.name.endswith(_DAEMON_SUFFIX)]
    for path in [daemon_token_file(folder, daemon), *files] if daemon else files:
        with contextlib.suppress(OSError, MinicondorError):
            yield from tokens_in(path)


def matching_tokens(
    tokens: Iterable[Token], issuer: str, key_names: Collection[str] | None, now: float
) -> list[Token]:
    """Those that a server could verify. Expired ones come last, so that a refusal says why."""
    matching = (
        token
        for token in tokens
        if token.claims.issuer == issuer
        and (key_names is None or token.claims.key_name in key_names)
    )
    return sorted(matching, key=lambda token: token.claims.expired(now))


def why_no_token_matches(folder: Path, tokens: list[Token], issuer: str) -> str:
    fix = "get one with mc_token_request, or from that pool's owner"
    if keys := sorted({t.claims.key_name for t in tokens if t.claims.issuer == issuer}):
        return f"the token in {folder} has the key {keys[0]!r}, which is unknown there; {fix}"
    for path in token_files(folder):
        try:
            read_private(path)
        except MinicondorError as error:
            return f"a token was passed over, because {error}"
        except OSError:
            continue
    if issuers := ", ".join(sorted({repr(token.claims.issuer) for token in tokens})):
        return f"wrong issuer: the tokens in {folder} are from {issuers}, not {issuer!r}; {fix}"
    return f"{folder} has no token from {issuer!r}; {fix}"
