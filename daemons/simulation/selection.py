"""Making a simulated pool the one that `htcondor.Schedd()` and its like find."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from minicondor.config import PoolFolder
from minicondor.htcondor.daemon_client import DaemonClient

from .client import SimulatedPeer


@contextlib.contextmanager
def selected(
    home: PoolFolder, simulated: Callable[[DaemonClient], SimulatedPeer]
) -> Iterator[None]:
    """Other processes cannot reach a simulation, so they are sent to a folder with no pool."""
    top, really_locate = home.path.parent, PoolFolder.locate
    no_pool = top / "simulated-pools-serve-no-other-process"

    def locate(*arguments: Any, **options: Any) -> PoolFolder:
        found = really_locate(*arguments, **options)
        return home if found.path == no_pool else found

    def redirected(name: str) -> Callable[[DaemonClient], object]:
        real = getattr(DaemonClient, name)

        def method(peer: DaemonClient) -> object:
            return getattr(simulated(peer), name)() if peer.pool.path.parent == top else real(peer)

        return method

    with contextlib.ExitStack() as undo:
        undo.enter_context(mock.patch.dict(os.environ))
        for name in list(os.environ):
            if name == "MINICONDOR_CONFIG" or name.upper().startswith("_CONDOR_"):
                del os.environ[name]
        os.environ.update(MINICONDOR_POOL=str(no_pool), CONDOR_CONFIG=os.devnull)
        undo.enter_context(mock.patch.object(PoolFolder, "locate", staticmethod(locate)))
        for name in ("_connect", "_now", "_pause"):
            undo.enter_context(mock.patch.object(DaemonClient, name, redirected(name)))
        yield
