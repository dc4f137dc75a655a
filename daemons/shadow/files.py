"""Serving the current run's files to its starter."""

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.wire.runs import RunId

from ..core.host import Host
from ..core.session import Commands


class JobFiles:
    def __init__(self, host: Host, config: Config) -> None:
        self._host = host

    def begin(self, run: RunId, ad: ClassAd) -> None:
        self._run, self._ad = run, ad

    def commands(self) -> Commands:
        return Commands()
