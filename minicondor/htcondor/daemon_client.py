"""Sending requests to a daemon, with retries while it restarts."""

import contextlib
import time
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

from minicondor.classad import ClassAd
from minicondor.config.pool_folder import PoolFolder
from minicondor.config.process_records import find_process
from minicondor.errors import MinicondorError
from minicondor.htcondor.connection import (
    READ_TIMEOUT,
    RESTART_TIMEOUT,
    Connection,
    connect_locally,
)
from minicondor.wire.address import Address
from minicondor.wire.message import ConnectionLost, ProtocolError, Reply, Request
from minicondor.wire.queue import Ads

T = TypeVar("T")
LOCATION = ("Name", "Machine", "MyAddress", "IsFlocking")
"""What `located` needs of an ad."""


class DaemonClient:
    """The pool folder's own daemon, or the one at `address`.

    Every call has its own connection, so a client may be shared by threads and survives a fork.
    """

    restart_timeout = RESTART_TIMEOUT
    handshake_timeout = READ_TIMEOUT

    def __init__(
        self,
        daemon: str,
        address: Address | None = None,
        pool: PoolFolder | None = None,
        host_name: str | None = "",
    ) -> None:
        """`host_name` is as for `log_in`."""
        self.daemon = daemon
        self.address = address
        self.pool = pool or PoolFolder.locate()
        self._host_name = host_name
        self._has_answered = False

    @classmethod
    def located(cls, daemon: str, ad: Mapping[str, Any], pool: PoolFolder | None) -> Self:
        """If the collector's ad is of the folder's own daemon, no token is needed to reach it."""
        if "MyAddress" not in ad:
            raise MinicondorError("this ad has no MyAddress; get one from Collector.locate")
        address, pool = Address.parse(ad["MyAddress"]), pool or PoolFolder.locate()
        with contextlib.suppress(PermissionError):
            own = find_process(pool, daemon) if "Name" in ad else None
            if own and own.address and Address.parse(own.address) == address:
                return cls(daemon, None, pool)
        host_name = str(ad.get("Machine") or ad.get("Name", "")).rpartition("@")[2]
        # Another pool's schedd chooses its own name, and could use a bearer token here.
        return cls(daemon, address, pool, None if ad.get("IsFlocking") else host_name)

    def call(self, request: Request[Reply], *, repeatable: bool = True) -> Reply:
        return self.with_connection(
            lambda connection: connection.call(request), repeatable=repeatable
        )

    def ads(self, request: Request[Reply]) -> tuple[list[ClassAd], Reply]:
        def gather(connection: Connection) -> tuple[list[ClassAd], Reply]:
            exchange = connection.open(request)
            return [ad for part in exchange.stream(Ads) for ad in part.ads], exchange.reply()

        return self.with_connection(gather)

    def with_connection(self, function: Callable[[Connection], T], *, repeatable: bool = True) -> T:
        """Run `function`, and retry it if the connection is lost and it is `repeatable`."""
        deadline = None
        while True:
            begun = False
            try:
                with self._connect() as connection:
                    begun = self._has_answered = True
                    return function(connection)
            except ProtocolError:
                raise
            except ConnectionLost as loss:
                if begun and not repeatable:
                    raise ConnectionLost(f"{loss}; it may or may not have acted") from None
                deadline = deadline or self.now() + self.restart_timeout
                # An address that has never answered is more likely mistyped than restarting.
                if not self._has_answered or self.now() > deadline:
                    raise
            self.pause()

    # The simulation replaces these.

    def _connect(self) -> Connection:
        if self.address:
            from minicondor.htcondor.remote import log_in  # TLS is slow to import

            return log_in(self.daemon, self.address, self.pool, self._host_name)
        return connect_locally(self.daemon, self.pool, self.restart_timeout, self.handshake_timeout)

    def now(self) -> float:
        return time.monotonic()

    def pause(self) -> None:
        time.sleep(0.1)
