"""The plugin for http:// and https:// URLs: GET to download, PUT to upload."""

import os
import re
import ssl
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import NamedTuple

import httpx

from minicondor import __version__
from minicondor.errors import MinicondorError
from minicondor.plugins import Plugin
from minicondor.plugins.credentials import bearer_token, split_prefix
from minicondor.plugins.proxies import proxy_for
from minicondor.plugins.retries import (
    RETRIED_STATUSES,
    Retrier,
    TransientError,
    connection_failure,
    number_variable,
)

DEFAULT_MAX_REDIRECTS = 30
LOW_SPEED_TIME = 30.0
"""Seconds in which a download must get a byte for each second, as in HTCondor."""
_MOVED_STATUSES = (301, 302, 307, 308)
_CONTENT_RANGE = re.compile(r"bytes (?P<start>\d+)-\d+/(?P<size>\d+)")


class HttpPlugin(Plugin):
    schemes = ("http", "https")

    def __init__(self) -> None:
        self._client = httpx.Client(
            headers={"User-Agent": f"minicondor/{__version__}", "Accept-Encoding": "identity"},
            timeout=httpx.Timeout(300, connect=30),
            transport=_ProxyChoosingTransport(),
            trust_env=False,
        )
        self._retrier = Retrier()

    def download(self, url: str, path: Path) -> None:
        download = _Download(self._client, split_prefix(url)[1], path)
        self._with_retries(url, download.attempt, lambda: download.received)

    def upload(self, path: Path, url: str) -> None:
        def put() -> None:
            # Left to follow a redirect, a client may turn PUT into GET and call that a success.
            place = httpx.URL(split_prefix(url)[1])
            for _ in range(self._client.max_redirects + 1):
                with path.open("rb") as file:
                    response = self._client.put(place, content=file)
                if response.status_code not in _MOVED_STATUSES or not response.next_request:
                    break
                place = response.next_request.url
                if "Authorization" not in response.next_request.headers:  # it is another server
                    self._client.headers.pop("Authorization", None)
            _check_status(response)

        self._with_retries(url, put)

    def _with_retries(
        self, url: str, attempt: Callable[[], None], progress: Callable[[], int] = lambda: 0
    ) -> None:
        credential, url = split_prefix(url)
        self._client.max_redirects = number_variable("CURL_MAX_REDIRS") or DEFAULT_MAX_REDIRECTS
        server = httpx.URL(url).netloc.decode()
        if proxy := proxy_for(url):
            server += f" through the proxy {httpx.URL(proxy).netloc.decode()}"

        def classified() -> None:
            self._client.headers.pop("Authorization", None)
            if credential:
                self._client.headers["Authorization"] = f"Bearer {bearer_token(credential)}"
            try:
                attempt()
            except httpx.UnsupportedProtocol:
                raise
            except httpx.TransportError as error:
                if isinstance(error, httpx.ProxyError) and str(error).startswith(("403", "407")):
                    raise MinicondorError(f"{server}: the proxy answered {error}") from None
                raise connection_failure(server, error) from None

        self._retrier.run(server, classified, progress)


class _LowSpeed(Exception):
    pass


class _Version(NamedTuple):
    """What must be equal in two responses for their bytes to be of the same file."""

    resource: httpx.URL
    validator: str
    size: int | None


class _Download:
    """One file. Each attempt resumes the last, if the server shows that the file is the same."""

    def __init__(self, client: httpx.Client, url: str, path: Path) -> None:
        self.received = 0
        self._client = client
        self._url = url
        self._path = path
        self._version: _Version | None = None

    def attempt(self) -> None:
        before = self.received
        try:
            if not (self._version and self.received and self._resume(self._version)):
                self._start()
        except (httpx.ReadTimeout, _LowSpeed):
            problem = f"Aborted due to lack of progress: under 1 byte/s for {LOW_SPEED_TIME:g} s"
            # Another try is worth its wait only if it can build on this one.
            if self._version and self.received - before > LOW_SPEED_TIME:
                raise TransientError(problem, few_retries=True) from None
            raise MinicondorError(problem) from None

    def _get(self, headers: dict[str, str]) -> AbstractContextManager[httpx.Response]:
        timeout = httpx.Timeout(LOW_SPEED_TIME, connect=self._client.timeout.connect)
        return self._client.stream(
            "GET", self._url, headers=headers, follow_redirects=True, timeout=timeout
        )

    def _start(self) -> None:
        with self._get({}) as response:
            _check_status(response)
            if response.status_code == httpx.codes.PARTIAL_CONTENT:
                raise TransientError("the server sent only a part of the file", few_retries=True)
            self._save_whole(response)

    def _resume(self, version: _Version) -> bool:
        """False if the rest cannot be had."""
        asked = {"Range": f"bytes={self.received}-", "If-Range": version.validator}
        with self._get(asked) as response:
            if response.status_code == httpx.codes.OK:
                self._save_whole(response)
                return True
            if response.status_code in RETRIED_STATUSES:
                _check_status(response)
            # Some servers and caches honour Range but not If-Range, so compare here too.
            part = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
            if not (
                response.status_code == httpx.codes.PARTIAL_CONTENT
                and part
                and int(part["start"]) == self.received
                and _version_of(response, version.size and int(part["size"])) == version
            ):
                return False
            self._append(response)
            if self.received != int(part["size"]):
                raise TransientError("the server sent only a part of the file")
            return True

    def _save_whole(self, response: httpx.Response) -> None:
        length = response.headers.get("Content-Length", "")
        self._version = _version_of(response, int(length) if length.isdecimal() else None)
        self.received = 0
        self._append(response)

    def _append(self, response: httpx.Response) -> None:
        with self._path.open("ab" if self.received else "wb") as file:
            since, before = time.monotonic(), self.received
            for chunk in response.iter_raw():
                self.received += file.write(chunk)
                if (seconds := time.monotonic() - since) > LOW_SPEED_TIME:
                    if self.received - before < seconds:
                        raise _LowSpeed
                    since, before = since + seconds, self.received


class _ProxyChoosingTransport(httpx.BaseTransport):
    """Chooses for each request, because a redirect may lead to another host."""

    def __init__(self) -> None:
        self._transports: dict[str | None, httpx.HTTPTransport] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if (proxy := proxy_for(str(request.url))) not in self._transports:
            trusted = ssl.create_default_context()
            if folder := os.getenv("X509_CERT_DIR"):
                trusted.load_verify_locations(capath=folder)
            self._transports[proxy] = httpx.HTTPTransport(verify=trusted, proxy=proxy)
        return self._transports[proxy].handle_request(request)


def _version_of(response: httpx.Response, size: int | None) -> _Version | None:
    """None without a strong validator (RFC 9110, section 8.8)."""
    headers = response.headers
    if validator := headers.get("ETag"):
        if validator.startswith("W/") or not validator.isascii():
            return None
    else:
        validator = headers.get("Last-Modified", "")
        try:
            # A file that was written in this same second may change again under the same date.
            if parsedate_to_datetime(headers.get("Date", "")) <= parsedate_to_datetime(validator):
                return None
        except (ValueError, TypeError):
            return None
    return _Version(response.url.copy_with(query=None), validator, size)


def _check_status(response: httpx.Response) -> None:
    if response.is_success:
        return
    who = "proxy" if response.status_code == httpx.codes.PROXY_AUTHENTICATION_REQUIRED else "server"
    problem = f"the {who} answered {response.status_code} {response.reason_phrase}"
    if response.status_code not in RETRIED_STATUSES:
        raise MinicondorError(problem)
    asked = response.headers.get("Retry-After", "")
    raise TransientError(
        problem,
        few_retries=response.status_code == httpx.codes.INTERNAL_SERVER_ERROR,
        retry_after=int(asked) if asked.isdecimal() else 0,
    )


if __name__ == "__main__":
    HttpPlugin().main()
