"""Where a daemon listens, in HTCondor's `<host:port>` spelling."""

from typing import NamedTuple

from minicondor.errors import MinicondorError

COLLECTOR_PORT = 9618
_ROUTE = "route="


class Address(NamedTuple):
    host: str
    port: int
    route: str = ""
    """`CCBID/PROCESS`, if `host` and `port` are those of a CCB server."""

    def __str__(self) -> str:
        return f"<{self.place}?{_ROUTE}{self.route}>" if self.route else f"<{self.place}>"

    @property
    def place(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        return self.host in ("localhost", "::1") or self.host.startswith("127.")

    def beside(self, process: str) -> "Address":
        """The address of another process behind the same CCB registration."""
        return self._replace(route=f"{self.route.partition('/')[0]}/{process}")

    @classmethod
    def parse(cls, text: str, default_port: int | None = None) -> "Address":
        place, _, options = text.strip().removeprefix("<").removesuffix(">").partition("?")
        host, colon, port = place.rpartition(":")
        if place and default_port and (not colon or place.endswith("]")):
            host, port = place, str(default_port)
        if not (host and port.isdecimal() and int(port) < 1 << 16):
            raise MinicondorError(f"{text!r} is not an address such as <127.0.0.1:9618>")
        routes = (option for option in options.split("&") if option.startswith(_ROUTE))
        return cls(host.strip("[]"), int(port), next(routes, "").removeprefix(_ROUTE))
