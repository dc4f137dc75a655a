"""The plugin for osdf://, stash:// and pelican:// URLs, on pelicanfs.

pelicanfs asks the federation's director where an object is, and its HTTP file system moves the
bytes. Its own `get` and `put` are not used: they would search this host for a token, and then
start a login.
"""

import os
import re
import ssl
from collections.abc import Callable, Iterator
from enum import Enum, auto
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit
from xml.etree import ElementTree

import aiohttp
from fsspec.asyn import sync
from pelicanfs.core import PelicanFileSystem
from pelicanfs.dir_header_parser import parse_director_response
from pelicanfs.exceptions import InvalidMetadata

from minicondor.errors import MinicondorError
from minicondor.files.plan import is_safe
from minicondor.model.url_schemes import SHIPPED_PLUGINS
from minicondor.plugins import Plugin
from minicondor.plugins.credentials import bearer_token, split_prefix
from minicondor.plugins.proxies import proxy_for
from minicondor.plugins.retries import RETRIED_STATUSES, Retrier, TransientError, connection_failure

OSDF = "osg-htc.org"
USUAL_CREDENTIAL = "scitokens"
_CHUNK_BYTES = 1 << 18
_NETWORK_ERRORS = (aiohttp.ClientError, TimeoutError)


class PelicanUrl(NamedTuple):
    federation: str
    """The host that has its discovery document."""
    path: str
    """Quoted."""
    credential: str
    options: set[str]

    @classmethod
    def parse(cls, url: str) -> "PelicanUrl":
        credential, url = split_prefix(url)
        parts = urlsplit(url, allow_fragments=False)
        options = {each.removesuffix("=true") for each in parts.query.split("&") if each}
        if not options <= {"directread", "recursive"}:
            raise MinicondorError("of Pelican's queries, only directread and recursive work here")
        if parts.scheme == "pelican":
            federation, path = parts.netloc, parts.path
        else:  # osdf://a/b is taken for osdf:///a/b, as by Pelican's own client
            chosen = os.getenv("PELICAN_FEDERATION_DISCOVERYURL") or OSDF
            federation = chosen.rpartition("://")[2].partition("/")[0]
            path = "/" + f"{parts.netloc}{parts.path}".lstrip("/")
        if not (federation and path.strip("/")):
            raise MinicondorError("write the URL as osdf:///PATH or pelican://HOST/PATH")
        path = quote(unquote(path, errors="surrogateescape"), errors="surrogateescape")
        return cls(federation, path, credential, options)


class Servers(Enum):
    CACHES = auto()
    ORIGIN = auto()
    COLLECTIONS = auto()
    """The one that lists folders."""


class PelicanPlugin(Plugin):
    schemes = SHIPPED_PLUGINS["pelican"].schemes

    def __init__(self) -> None:
        self._retrier = Retrier()

    def download(self, url: str, path: Path) -> None:
        parsed = PelicanUrl.parse(url)
        if "recursive" in parsed.options:
            self._download_tree(parsed, path)
        elif parsed.path.endswith("/"):
            raise MinicondorError("add ?recursive to the URL of a folder")
        else:
            self._download_object(parsed, path)

    def upload(self, path: Path, url: str) -> None:
        def put(http: Any, place: str, headers: dict[str, str]) -> None:
            # With no length, an origin could take a cut upload for a whole one.
            headers = headers | {"Content-Length": str(path.stat().st_size)}
            options = {"headers": headers, "allow_redirects": False}
            http.put_file(str(path), place, _CHUNK_BYTES, method="put", **options)

        self._with_retries(PelicanUrl.parse(url), Servers.ORIGIN, put, needs_token=True)

    def _download_object(self, url: PelicanUrl, path: Path) -> None:
        def get(http: Any, place: str, headers: dict[str, str]) -> None:
            http.get_file(place, str(path), _CHUNK_BYTES, headers=headers)

        servers = Servers.ORIGIN if "directread" in url.options else Servers.CACHES
        self._with_retries(url, servers, get)

    def _download_tree(self, url: PelicanUrl, path: Path) -> None:
        entries: dict[str, bool] = {}

        def list_folder(http: Any, place: str, headers: dict[str, str]) -> None:
            entries.update(_entries(sync(http.loop, _propfind, http, place, headers)))

        self._with_retries(url, Servers.COLLECTIONS, list_folder)
        top = unquote(url.path).rstrip("/")
        if top not in entries:
            raise MinicondorError(f"the origin's answer does not list {top}")
        if not entries.pop(top):
            return self._download_object(url, path)
        path.mkdir(exist_ok=True)
        for entry, is_folder in entries.items():
            parent, _, name = entry.rpartition("/")
            if parent != top or not is_safe(name):
                raise MinicondorError(f"the origin lists {entry}, which is not in {top}")
            download = self._download_tree if is_folder else self._download_object
            download(url._replace(path=quote(entry)), path / name)
        return None

    def _with_retries(
        self,
        url: PelicanUrl,
        servers: Servers,
        call: Callable[[Any, str, dict[str, str]], None],
        *,
        needs_token: bool = False,
    ) -> None:
        federation = PelicanFileSystem(f"pelican://{url.federation}", get_client=_new_session)

        def attempt() -> None:
            places, is_protected = _ask_director(federation, url, servers)
            headers, failures = {}, []
            if needs_token or is_protected or url.credential:
                token = bearer_token(url.credential or USUAL_CREDENTIAL)
                headers["Authorization"] = f"Bearer {token}"
            for place in places:
                try:
                    if headers and not place.startswith("https://"):
                        raise MinicondorError(f"a token is not sent without TLS, as to {place}")
                    return call(federation.http_file_system, place, headers)
                except _NETWORK_ERRORS as error:
                    failures.append(_failure(urlsplit(place).netloc, error))
                except MinicondorError as error:
                    failures.append(error)
            # One cache that is down does not put another's refusal in doubt.
            raise min(failures, key=lambda failure: isinstance(failure, TransientError))

        self._retrier.run(url.federation, attempt)


def _ask_director(federation: Any, url: PelicanUrl, servers: Servers) -> tuple[list[str], bool]:
    """The object's URLs, the best first, and whether reading it takes a token."""
    try:
        asking = federation.get_director_headers
        headers = sync(federation.loop, asking, url.path, servers is Servers.ORIGIN)
    except _NETWORK_ERRORS as error:
        raise _failure(url.federation, error) from None
    except InvalidMetadata:
        raise MinicondorError(f"{url.federation} names no Pelican director") from None
    answer = parse_director_response(headers)
    namespace, places = answer.x_pel_ns_hdr, [answer.location]
    if servers is Servers.COLLECTIONS:
        lister = namespace and namespace.collections_url
        places = [lister and urljoin(lister, url.path)]
    elif servers is Servers.CACHES:
        places = answer.object_servers or places
    if not all(places):
        raise MinicondorError(f"the director names no server for {servers.name.lower()}")
    return places, bool(namespace and namespace.require_token)


async def _propfind(http: Any, place: str, headers: dict[str, str]) -> bytes:
    session = await http.set_session()
    async with session.request("PROPFIND", place, headers=headers | {"Depth": "1"}) as response:
        return bytes(await response.read())


def _entries(listing: bytes) -> Iterator[tuple[str, bool]]:
    """Each path in a WebDAV answer (RFC 4918), and whether it is a folder's."""
    for entry in ElementTree.fromstring(listing).iter("{DAV:}response"):
        href = urlsplit(entry.findtext("{DAV:}href", ""), allow_fragments=False)
        path = re.sub("/+", "/", unquote(href.path)).rstrip("/")
        yield path, entry.find(".//{DAV:}collection") is not None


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
