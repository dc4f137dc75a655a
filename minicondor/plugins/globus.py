"""The plugin for globus:// URLs. The other end is a collection that shows this host's sandboxes."""

import contextlib
import os
import sys
from pathlib import Path
from urllib.parse import quote

from minicondor.errors import MinicondorError
from minicondor.model.url_schemes import SHIPPED_PLUGINS
from minicondor.plugins import Plugin
from minicondor.plugins.globus_task import GlobusTask, Place, TaskFailed, TaskIds
from minicondor.plugins.retries import Retrier
from minicondor.tools.stop_signals import Stopped, interruptible


class GlobusPlugin(Plugin):
    schemes = SHIPPED_PLUGINS["globus"].schemes
    takes_folders = True

    def __init__(self) -> None:
        self._retrier = Retrier()

    def download(self, url: str, path: Path) -> None:
        self._run_task(Place.parse(url), _local(path))
        if not path.exists():
            raise MinicondorError(
                f"Globus is done, but {path} is not there: GLOBUS_LOCAL_COLLECTION is not this host"
            )

    def upload(self, path: Path, url: str) -> None:
        self._run_task(_local(path), Place.parse(url))

    def _run_task(self, source: Place, destination: Place) -> None:
        task = GlobusTask(source, destination, TaskIds(), self._retrier)
        try:
            task.run()
        except TaskFailed:
            raise
        except BaseException:
            # The sandbox is about to go.
            with contextlib.suppress(MinicondorError):
                task.cancel()
            raise


def _local(path: Path) -> Place:
    collection = os.getenv("GLOBUS_LOCAL_COLLECTION", "")
    return Place.parse(f"globus://{collection}{quote(os.fsencode(path.absolute()))}")


if __name__ == "__main__":
    try:
        with interruptible():
            GlobusPlugin().main()
    except Stopped as stop:
        sys.exit(stop.exit_status)
