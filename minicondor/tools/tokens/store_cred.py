"""mc_store_cred: keep a credential for another service at the schedd, for your own jobs."""

import contextlib
import sys
import time

import msgspec

from minicondor.errors import MinicondorError
from minicondor.model.oauth import CredentialName, Permissions
from minicondor.security.capabilities import Secret
from minicondor.tools.cli import Arguments, Command, Flag, UsageError, did_you_mean
from minicondor.tools.sources import SCHEDD_FLAGS, chosen_schedd
from minicondor.tools.views.table import printable
from minicondor.wire.oauth import (
    MAX_SECRET_BYTES,
    DeleteCredential,
    ListCredentials,
    StoreCredential,
)

ACTIONS = ("add-oauth", "query-oauth", "delete-oauth")
OTHER_PERMISSIONS = 2
"""An exit status, as in HTCondor."""
_MAX_FILE_BYTES = 4 * MAX_SECRET_BYTES

COMMAND = Command(
    "mc_store_cred",
    usage=f"{' | '.join(ACTIONS)} [FLAG ...]",
    summary="Store, list or delete your credentials for jobs with use_oauth_services.",
    flags=[
        Flag("s", "the service, such as gdrive", "SERVICE"),
        Flag("H", "tell several credentials for one service apart", "HANDLE"),
        Flag("i", "read the refresh token, bare or in JSON, from here; - is the input", "FILE"),
        Flag("P", "it is an access token, a password or a key, and jobs get it as it is"),
        Flag("S", "the scopes of its access tokens", "A,B,..."),
        Flag("A", "their audience", "AUDIENCE"),
        *(flag._replace(spelling=flag.spelling.replace("p|ool", "pool")) for flag in SCHEDD_FLAGS),
    ],
    unsupported="c d f p u",
)


class TokenFile(msgspec.Struct):
    """A token service's answer."""

    access_token: str | None = None
    refresh_token: str | None = None
    expires_at: float | None = None


@COMMAND.main
def main(args: Arguments) -> int:
    action = args.words.pop(0) if args.words else ""
    if action not in ACTIONS:
        raise UsageError(f"say one of {', '.join(ACTIONS)}{did_you_mean(action, ACTIONS)}")
    if args.words:  # not repeated, since it may be the secret
        raise UsageError("there is a word too many; a credential is read from a file, with -i")
    permissions = Permissions.parse(args.value("S"), args.value("A"))
    if "s" not in args:
        if action != "query-oauth" or "H" in args:
            raise UsageError("name the service with -s")
        return _query(args, None, permissions)
    name = CredentialName(args.value("s") or "", args.value("H") or "").checked()
    if action == "query-oauth":
        return _query(args, name, permissions)
    if action == "add-oauth":
        request = _read(args, name, permissions)
        # The service may take a refresh token only once.
        chosen_schedd(args).peer.call(request, repeatable=not request.is_refresh_token)
        print(f"Stored the credential {name}.")
    else:
        chosen_schedd(args).peer.call(DeleteCredential(name), repeatable=False)
        print(f"Deleted the credential {name}.")
    return 0


def _query(args: Arguments, name: CredentialName | None, asked: Permissions) -> int:
    stored = chosen_schedd(args).peer.call(ListCredentials()).credentials
    if not (found := [each for each in stored if not name or str(each.name) == str(name)]):
        raise MinicondorError(f"you have no credential {name or 'stored'}")
    for each in found:
        kind = "a refresh token" if each.is_refreshed else "given to jobs as it is"
        print(printable(f"{each.name}: {each.problem or kind} {each.permissions}".rstrip()))
    if any(each.problem for each in found):
        return 1
    return 0 if all(asked.is_met_by(each.permissions) for each in found) else OTHER_PERMISSIONS


def _read(args: Arguments, name: CredentialName, permissions: Permissions) -> StoreCredential:
    if not (path := args.value("i")):
        raise UsageError("name the file that holds the credential with -i, or `-i -` to type it")
    text, where = _text_of(path), "the input" if path == "-" else path
    if text.startswith("{"):
        try:
            tokens = msgspec.json.decode(text, type=TokenFile)
        except msgspec.DecodeError as error:
            raise MinicondorError(f"{where} is not a token service's JSON: {error}") from None
    elif "refresh_token" in text:  # with -P, jobs would get all of it
        raise MinicondorError(f"{where} holds more than JSON; keep only the part from {{ to }}")
    else:
        tokens = TokenFile(access_token=text) if "P" in args else TokenFile(refresh_token=text)
    if tokens.refresh_token and "P" not in args:
        return StoreCredential(name, Secret(tokens.refresh_token.encode()), True, permissions)
    if not tokens.access_token:
        raise MinicondorError(f"{where} holds no {'access ' * ('P' in args)}token")
    expires = tokens.expires_at or _expiry_of(tokens.access_token)
    if expires is not None and expires <= time.time():
        raise MinicondorError(f"the token in {where} has expired; get a new one")
    return StoreCredential(name, Secret(tokens.access_token.encode()), False, permissions, expires)


def _text_of(path: str) -> str:
    if path == "-" and sys.stdin.isatty():
        import getpass

        return getpass.getpass("Credential: ").strip()
    try:
        with open(sys.stdin.fileno() if path == "-" else path, encoding="utf-8-sig") as file:
            text = file.read(_MAX_FILE_BYTES + 1)
    except UnicodeError:
        raise MinicondorError(f"{path} is not text in UTF-8; save it as that") from None
    if len(text) > _MAX_FILE_BYTES:
        raise MinicondorError(f"{path} is too large to be a credential")
    return text.strip()


def _expiry_of(token: str) -> float | None:
    """Known only of a JWT, such as a SciToken."""
    import jwt

    with contextlib.suppress(jwt.InvalidTokenError, KeyError, TypeError, ValueError):
        return float(jwt.decode(token, options={"verify_signature": False})["exp"])
    return None
