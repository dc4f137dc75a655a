"""The plugin for http:// and https:// URLs: GET to download, PUT to upload.

A job may set HTTP_TRIES in its environment.
"""

import os
import ssl
import time
from collections.abc import Callable
from pathlib import Path

import httpx

from minicondor import __version__
from minicondor.errors import MinicondorError
from minicondor.plugins import Plugin

TRIES = 5
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 60.0
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_MOVED_STATUSES = (301, 302, 307, 308)


class HttpPlugin(Plugin):
    schemes = ("http", "https")

    def __init__(self) -> None:
        self._client = httpx.Client(
            headers={"User-Agent": f"minicondor/{__version__}", "Accept-Encoding": "identity"},
            timeout=httpx.Timeout(300, connect=30),
            verify=ssl.create_default_context(),
        )
        self._unreachable: set[bytes] = set()

    def download(self, url: str, path: Path) -> None:
        def get() -> None:
            with self._client.stream("GET", url, follow_redirects=True) as response:
                response.raise_for_status()
                with path.open("wb") as file:
                    file.writelines(response.iter_raw())

        self._persist(url, get)

    def upload(self, path: Path, url: str) -> None:
        def put() -> None:
            # Left to follow a redirect, a client may turn PUT into GET and call that a success.
            place = httpx.URL(url)
            for _ in range(self._client.max_redirects):
                with path.open("rb") as file:
                    response = self._client.put(place, content=file)
                if response.status_code not in _MOVED_STATUSES or not response.next_request:
                    break
                place = response.next_request.url
            response.raise_for_status()

        self._persist(url, put)

    def _persist(self, url: str, attempt: Callable[[], None]) -> None:
        if "+" in (scheme := url.partition("://")[0]):
            raise MinicondorError(f"{scheme} needs a token, and this pool hands out none")
        server = httpx.URL(url).netloc
        # A server that is down is waited for once, not once for each of its files.
        tries = 1 if server in self._unreachable else max(1, int(os.getenv("HTTP_TRIES", TRIES)))
        for number in range(1, tries + 1):
            pause, answered = FIRST_PAUSE * 2.0 ** min(number - 1, 20), True
            try:
                return attempt()
            except httpx.HTTPStatusError as error:
                response = error.response
                problem = f"the server answered {response.status_code} {response.reason_phrase}"
                if response.status_code not in _PASSING_STATUSES:
                    raise MinicondorError(problem) from None
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause = int(asked)
            except httpx.TransportError as error:
                problem, answered = f"{server.decode()}: {error or type(error).__name__}", False
            if number < tries:
                time.sleep(min(pause, LONGEST_PAUSE))
        if not answered:
            self._unreachable.add(server)
        raise MinicondorError(f"{problem} ({tries} tries)" if tries > 1 else problem)


if __name__ == "__main__":
    HttpPlugin().main()
