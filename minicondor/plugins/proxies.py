"""Which proxy a URL goes through, by the variables that curl reads.

httpx can read them itself, but refuses to start if any holds a form that it does not know.
"""

import contextlib
import ipaddress
import os
import urllib.request
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from minicondor.errors import MinicondorError
from minicondor.plugins.retries import number_variable
from minicondor.words import split_list

_SCHEMES = {
    "": "http",
    "http": "http",
    "https": "https",
    **dict.fromkeys(("socks", "socks5", "socks5h"), "socks5"),
}


def proxy_for(url: str) -> str | None:
    proxies = urllib.request.getproxies_environment()
    if number_variable("CURL_IGNORE_HTTP_PROXY"):
        proxies.pop("http", None)
    proxy = proxies.get(urlsplit(url).scheme) or proxies.get("all")
    if not proxy or bypasses_proxy(url):
        return None
    scheme, address = proxy.split("://", 1) if "://" in proxy else ("", proxy)
    if scheme.lower() not in _SCHEMES:
        raise MinicondorError(
            f"a {scheme} proxy is not supported; set an http, https or socks5 one, "
            "or list this server in no_proxy"
        )
    written, _, address = address.rpartition("@")
    return f"{_SCHEMES[scheme.lower()]}://{_login(unquote(written))}{address}"


def _login(written: str) -> str:
    """Quoted, because a parser that stumbles over a password repeats it in its error."""
    if not written and (path := os.getenv("CURL_PROXY_LOGIN_FILE")):
        try:
            written = Path(path).read_text("utf-8-sig", "replace").strip()
        except OSError as error:
            problem = f"cannot read the proxy's login from {path}: {error.strerror}"
            raise MinicondorError(problem) from None
    return f"{quote(written, safe=':')}@" if written else ""


def bypasses_proxy(url: str) -> bool:
    """Whether `no_proxy` lists its host: by name, domain, address or CIDR range."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    for entry in split_list(os.getenv("no_proxy", os.getenv("NO_PROXY", "")).lower()):
        name = entry.lstrip("*.")
        if entry == "*" or any(
            f".{h}".endswith(f".{name}") for h in (host, f"{host}:{parts.port}")
        ):
            return True
        with contextlib.suppress(ValueError):
            network = ipaddress.ip_network(entry.replace("[", "").replace("]", ""), strict=False)
            if ipaddress.ip_address(host) in network:
                return True
    return False
