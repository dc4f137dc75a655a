"""The plugin for osdf://, stash:// and pelican:// URLs, on pelicanfs.

pelicanfs asks the federation's director where an object is, and its HTTP file system moves the
bytes. Its own `get` and `put` are not used: they would search this host for a token, and then
start a login.
"""

import os
import ssl
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

import aiohttp
from fsspec.asyn import sync
from pelicanfs.core import PelicanFileSystem
from pelicanfs.dir_header_parser import parse_director_response
from pelicanfs.exceptions import InvalidMetadata

from minicondor.errors import MinicondorError
from minicondor.model.url_schemes import SHIPPED_PLUGINS
from minicondor.plugins import Plugin
from minicondor.plugins.credentials import bearer_token, split_prefix
from minicondor.plugins.proxies import proxy_for
from minicondor.plugins.retries import RETRIED_STATUSES, Retrier, TransientError, connection_failure

OSDF = "osg-htc.org"
USUAL_CREDENTIAL = "scitokens"
_CHUNK_BYTES = 1 << 18


class PelicanUrl(NamedTuple):
    federation: str
    """The host that has its discovery document."""
    path: str
    """Quoted."""
    credential: str
    is_direct: bool

    @classmethod
    def parse(cls, url: str) -> "PelicanUrl":
        credential, url = split_prefix(url)
        parts = urlsplit(url, allow_fragments=False)
        if parts.query not in ("", "directread", "directread=true"):
            raise MinicondorError("of Pelican's queries, only ?directread is supported")
        if parts.scheme == "pelican":
            federation, path = parts.netloc, parts.path
        else:  # osdf://a/b is taken for osdf:///a/b, as by Pelican's own client
            chosen = os.getenv("PELICAN_FEDERATION_DISCOVERYURL") or OSDF
            federation = chosen.rpartition("://")[2].partition("/")[0]
            path = "/" + f"{parts.netloc}{parts.path}".lstrip("/")
        if not federation or path.endswith("/") or not path:
            raise MinicondorError("the URL must name a federation's object, and not a folder")
        path = quote(unquote(path, errors="surrogateescape"), errors="surrogateescape")
        return cls(federation, path, credential, bool(parts.query))


class PelicanPlugin(Plugin):
    schemes = SHIPPED_PLUGINS["pelican"].schemes

    def __init__(self) -> None:
        self._retrier = Retrier()

    def download(self, url: str, path: Path) -> None:
        def get(http: Any, place: str, headers: dict[str, str]) -> None:
            http.get_file(place, str(path), _CHUNK_BYTES, headers=headers)

        self._with_retries(PelicanUrl.parse(url), get, upload=False)

    def upload(self, path: Path, url: str) -> None:
        def put(http: Any, place: str, headers: dict[str, str]) -> None:
            # With no length, an origin could take a cut upload for a whole one.
            headers = headers | {"Content-Length": str(path.stat().st_size)}
            options = {"headers": headers, "allow_redirects": False}
            http.put_file(str(path), place, _CHUNK_BYTES, method="put", **options)

        self._with_retries(PelicanUrl.parse(url), put, upload=True)

    def _with_retries(
        self, url: PelicanUrl, move: Callable[[Any, str, dict[str, str]], None], *, upload: bool
    ) -> None:
        federation = PelicanFileSystem(f"pelican://{url.federation}", get_client=_new_session)
        from_origin = upload or url.is_direct

        def attempt() -> None:
            try:
                reply = sync(
                    federation.loop, federation.get_director_headers, url.path, from_origin
                )
            except _NETWORK_ERRORS as error:
                raise _failure(url.federation, error) from None
            except InvalidMetadata:
                raise MinicondorError(f"{url.federation} names no Pelican director") from None
            director = parse_director_response(reply)
            servers = [] if from_origin else director.object_servers
            if not (servers := servers or list(filter(None, [director.location]))):
                raise MinicondorError(f"the director of {url.federation} names no server")
            namespace, headers = director.x_pel_ns_hdr, {}
            if upload or url.credential or (namespace and namespace.require_token):
                token = bearer_token(url.credential or USUAL_CREDENTIAL)
                headers["Authorization"] = f"Bearer {token}"
            failures = []
            for server in servers:
                try:
                    if headers and not server.startswith("https://"):
                        raise MinicondorError(f"a token is not sent without TLS, as to {server}")
                    return move(federation.http_file_system, server, headers)
                except _NETWORK_ERRORS as error:
                    failures.append(_failure(urlsplit(server).netloc, error))
                except MinicondorError as error:
                    failures.append(error)
            # One cache that is down does not put another's refusal in doubt.
            raise min(failures, key=lambda failure: isinstance(failure, TransientError))

        self._retrier.run(url.federation, attempt)


_NETWORK_ERRORS = (aiohttp.ClientError, TimeoutError)


async def _new_session(loop: object, **_: object) -> Any:
    trusted = ssl.create_default_context()
    if folder := os.getenv("X509_CERT_DIR"):
        trusted.load_verify_locations(capath=folder)
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=trusted),
        headers={"Accept-Encoding": "identity"},
        auto_decompress=False,
        timeout=aiohttp.ClientTimeout(sock_connect=30, sock_read=300),  # and no limit in all
        raise_for_status=_check_status,
        middlewares=[_choose_proxy, _send_once],
    )


async def _choose_proxy(request: Any, send: Any) -> Any:
    """aiohttp's own way, `trust_env`, would also log in with this host's .netrc."""
    if proxy := proxy_for(str(request.url)):
        request.update_proxy(type(request.url)(proxy), None, None)
    return await send(request)


async def _send_once(request: Any, send: Any) -> Any:
    """After these errors aiohttp would send an upload again, without what it had already read."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError(str(error)) from error


async def _check_status(response: Any) -> None:
    """The director answers with a redirect, but an upload that gets one has not been made."""
    response.raise_for_status()
    if response.method == "PUT" and response.status >= HTTPStatus.MULTIPLE_CHOICES:
        response.release()
        raise MinicondorError(f"the origin answered {response.status}, and took no upload")


def _failure(server: str, error: Exception) -> Exception:
    if not (status := getattr(error, "status", None)):
        return connection_failure(server, error)
    problem = f"{server} answered {status} {getattr(error, 'message', '')}"
    if status in RETRIED_STATUSES:
        return TransientError(problem, few_retries=status == HTTPStatus.INTERNAL_SERVER_ERROR)
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        problem += "; the job's token is wrong, has expired, or does not cover this path"
    return MinicondorError(problem)


if __name__ == "__main__":
    PelicanPlugin().main()
