"""The starter's connection to its current shadow, which changes at each reconnect."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from minicondor.wire.message import ConnectionLost

from ..rpc.session import Session
from ..tasks import Notifier

T = TypeVar("T")


class ShadowConnection:
    def __init__(self) -> None:
        self._session: Session | None = None
        self._attached = Notifier()

    def attach(self, session: Session) -> None:
        if session is not self._session:
            if self._session:
                self._session.close("a newer shadow has called")
            self._session = session
            self._attached.notify()

    def close(self) -> None:
        if self._session:
            self._session.close("the claim is over")

    async def with_reconnect(self, work: Callable[[Session], Awaitable[T]]) -> T:
        """Do `work` with the shadow. If the connection is lost, repeat it with the next one."""
        while True:
            await self._attached.until(lambda: self._session and not self._session.closed.is_set())
            session = self._session
            assert session
            try:
                return await work(session)
            except ConnectionLost as error:
                session.close(str(error))
