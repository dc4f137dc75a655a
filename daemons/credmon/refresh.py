"""Trade a refresh token for an access token (RFC 6749, section 6), and store both.

    python -m minicondor.daemons.credmon.refresh FILE TOKEN_URL CLIENT_ID [SECRET_FILE]

Many services replace the refresh token each time, so an answer must never be lost or raced. This is
therefore a program of its own: it holds the store's lock, and finishes even if the schedd dies.
"""

import contextlib
import ipaddress
import os
import re
import signal
import ssl
import sys
import time
from pathlib import Path
from typing import Annotated, NamedTuple
from urllib.parse import quote_plus, urlsplit

import httpx
import msgspec

from minicondor.errors import MinicondorError
from minicondor.plugins.proxies import proxy_for
from minicondor.plugins.retries import RETRIED_STATUSES, TransientError, connection_failure
from minicondor.security.private_files import read_private

from .store import CredentialStore, StoredCredential

REQUEST_TIMEOUT = 15.0
USUAL_LIFETIME = 3600.0
"""Assumed for a token whose service does not say."""


class Revoked(MinicondorError):
    """The refresh token will never work again."""


class Client(NamedTuple):
    token_url: str
    id: str
    secret_file: str = ""


class Answer(msgspec.Struct):
    access_token: str = ""
    refresh_token: str | None = None
    expires_in: Annotated[float, msgspec.Meta(ge=0, le=1e12)] | None = None
    error: str | None = None


def refresh(path: Path, client: Client) -> None:
    store = CredentialStore(path.parent)
    with store.locked():
        credential = store.read(path)
        if not (credential and credential.is_due(time.time())):
            return  # another process was quicker
        store.write(path, credential)  # a full disk must show before the token is spent
        began = time.time()
        try:
            answer = _ask(client, credential)
        except Revoked:
            credential.is_revoked, credential.access_token = True, ""
            store.write(path, credential)
            raise
        lifetime = answer.expires_in or USUAL_LIFETIME
        credential.access_token = answer.access_token
        credential.refresh_token = answer.refresh_token or credential.refresh_token
        credential.expires, credential.refresh_at = began + lifetime, began + lifetime / 2
        store.write(path, credential)
        path.replace(store.path(credential.name))


def _ask(client: Client, credential: StoredCredential) -> Answer:
    if not _is_private(client.token_url):
        raise MinicondorError("its TOKEN_URL must begin with https://")
    wishes = {
        "scope": " ".join(credential.permissions.scopes),
        "audience": credential.permissions.audience,
    }
    form = {"grant_type": "refresh_token", "refresh_token": credential.refresh_token}
    form |= {name: text for name, text in wishes.items() if text}
    in_form, secret = {"client_id": client.id}, ""
    if client.secret_file:
        secret = read_private(Path(client.secret_file)).decode("utf-8-sig", "replace").strip()
        in_form["client_secret"] = secret
    status, answer = _post(client.token_url, form | in_form)
    # Services differ in where they take the client's secret (section 2.3.1).
    if secret and (status == httpx.codes.UNAUTHORIZED or answer.error == "invalid_client"):
        status, answer = _post(client.token_url, form, (quote_plus(client.id), quote_plus(secret)))
    if status == httpx.codes.OK and answer.access_token:
        return answer
    # The rest of the answer might repeat a token.
    known = re.fullmatch(r"[a-z_]{1,40}", answer.error or "")
    code = known[0] if known else "and gave no token"
    problem = f"{urlsplit(client.token_url).hostname} answered {status} {code}"
    if code == "invalid_grant":
        raise Revoked(f"{problem}: the refresh token is wrong, used up, expired or revoked")
    if status in RETRIED_STATUSES:
        raise TransientError(problem)
    if code.endswith("_client"):
        problem += "; the pool's CLIENT_ID or CLIENT_SECRET_FILE for this service is wrong"
    raise MinicondorError(problem)


def _post(
    url: str, form: dict[str, str], auth: tuple[str, str] | None = None
) -> tuple[int, Answer]:
    try:
        response = httpx.post(
            url,
            data=form,
            auth=auth,
            headers={"Accept": "application/json"},
            timeout=REQUEST_TIMEOUT,
            verify=ssl.create_default_context(),
            proxy=proxy_for(url) if url.startswith("https:") else None,
            trust_env=False,
        )
    except httpx.TransportError as error:
        raise connection_failure(urlsplit(url).hostname or "", error) from None
    with contextlib.suppress(msgspec.DecodeError):
        # Some services give `expires_in` as a string.
        answer = msgspec.json.decode(response.content, type=Answer, strict=False)
        return response.status_code, answer
    return response.status_code, Answer()


def _is_private(url: str) -> bool:
    scheme, host = urlsplit(url).scheme, urlsplit(url).hostname or ""
    with contextlib.suppress(ValueError):
        host = "localhost" if ipaddress.ip_address(host).is_loopback else host
    return scheme == "https" or (scheme, host) == ("http", "localhost")


def main(path: str, *client: str) -> int:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    try:
        refresh(Path(path), Client(*client))
    except (TransientError, MinicondorError, OSError) as error:
        print(error, file=sys.stderr)
        return os.EX_TEMPFAIL if isinstance(error, TransientError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
