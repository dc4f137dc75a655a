"""Who may look: a request must name this machine as its Host, and hold the secret.

The secret begins the path. A cookie would not do, since browsers send one to every port of a host,
and so to other users' servers.
"""

import hmac
import os
import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from minicondor.errors import MinicondorError

_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
"""Any port, for a tunnel's sake. Another name would be a stranger's, rebound to this machine."""
_SECRET = re.compile(r"[\w-]{16,200}", re.ASCII)
_HEADERS = {
    # Trusted Types make the browser refuse whatever would turn a string into markup.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class AccessControl:
    def __init__(self, site: ASGIApp, secret: str) -> None:
        self._site = site
        self._secret = secret

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan":
            await self._site(scope, receive, send)
        elif scope["type"] == "http":
            await (self._refusal(scope) or self._site)(scope, receive, send_guarded)
        else:
            await send({"type": "websocket.close"})

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if not _OWN_HOST.fullmatch(headers.get("host", "")):
            return PlainTextResponse("This page answers only to 127.0.0.1 and localhost.\n", 421)
        first, slash, rest = scope["path"][1:].partition("/")
        if self._is_secret(first):
            scope["path"] = f"/{rest}"
            return None if slash else RedirectResponse(f"/{first}/")
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        if scope["path"] == "/metrics" and self._is_secret(bearer):
            return None
        return PlainTextResponse(
            "Use the whole address that `minicondor dashboard` printed.\n", 403
        )

    def _is_secret(self, offered: str) -> bool:
        return hmac.compare_digest(offered.encode(errors="replace"), self._secret.encode())


def secret_from(path: str) -> str:
    """A new secret; or, given a file, the one that it holds from now on."""
    fresh = secrets.token_urlsafe(24)
    if not path:
        return fresh
    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+", errors="replace") as file:
        if not (kept := file.read(1000).strip()):
            file.write(f"{fresh}\n")
            return fresh
    if not _SECRET.fullmatch(kept):
        problem = "a secret is 16 or more letters, digits, - and _; name a new file to get one"
        raise MinicondorError(f"{path}: {problem}")
    return kept
