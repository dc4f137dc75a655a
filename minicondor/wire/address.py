"""Where a daemon listens, in HTCondor's `<host:port>` spelling."""

from typing import NamedTuple

from minicondor.errors import MinicondorError


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"<{host}:{self.port}>"

    @classmethod
    def parse(cls, text: str, default_port: int | None = None) -> "Address":
        place = text.strip().removeprefix("<").removesuffix(">").partition("?")[0]
        host, colon, port = place.rpartition(":")
        if place and default_port and (not colon or place.endswith("]")):
            host, port = place, str(default_port)
        if not (host and port.isdecimal() and int(port) < 1 << 16):
            raise MinicondorError(f"{text!r} is not an address such as <127.0.0.1:9618>")
        return cls(host.strip("[]"), int(port))
