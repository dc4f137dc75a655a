"""Waiting until a pool that is starting could run a job, or it is clear why it cannot."""

import time
from collections.abc import Callable

from minicondor.classad import quote
from minicondor.config import Config, PoolFolder
from minicondor.config.daemon_off_files import off_command_file
from minicondor.config.process_records import find_process
from minicondor.errors import MinicondorError
from minicondor.htcondor.daemon_client import DaemonClient
from minicondor.tools.lifecycle.environment import gateway_is_ready
from minicondor.tools.lifecycle.log_reader import LogReader
from minicondor.wire.collector import DAEMON_AD_TYPES, QueryAds

STARTUP_TIMEOUT = 120.0
REMOTE_COLLECTOR_TIMEOUT = 10.0
POLL_INTERVAL = 0.01
MAX_DAEMON_EXITS = 2


class Readiness:
    def __init__(self, pool: PoolFolder, config: Config, daemons: list[str]) -> None:
        self._pool = pool
        self._config = config
        self._off = [name for name in daemons if off_command_file(config, name).exists()]
        self._daemons = [name for name in daemons if name not in self._off]
        self._logs = LogReader(config.path("LOG"), ["master", *daemons], from_end=True)
        self._entries: list[str] = []

    def wait(self, master_is_starting: Callable[[], bool], warn: Callable[[str], None]) -> None:
        began = time.monotonic()
        for name in self._off:
            warn(f"the {name} was turned off, and stays so until `mc_on`")
        while missing := self._not_running():
            self._check_health(missing, master_is_starting(), began)
        while "gateway" in self._daemons and not gateway_is_ready(self._pool, self._config):
            self._check_health(["gateway"], master_is_starting(), began)
        if "collector" in self._daemons:
            collector = DaemonClient("collector", None, self._pool)
            collector.restart_timeout = 0  # if it keeps dying, the cause is in its log
            while missing := self._not_listed(collector):
                self._check_health(missing, master_is_starting(), began)
        elif error := self._wait_for_remote_collector():
            warn(f"the collector does not list this host yet; it will keep trying\n{error}")

    def _not_running(self) -> list[str]:
        found = {name: find_process(self._pool, name) for name in ("master", *self._daemons)}
        return [name for name, process in found.items() if not process or not process.address]

    def _not_listed(self, collector: DaemonClient) -> list[str]:
        try:
            here = f"Machine == {quote(self._config.text('FULL_HOSTNAME'))}"
            ads = collector.ads(QueryAds(None, here, ["MyType"]))[0]
        except MinicondorError:
            return ["collector"]
        listed = {ad.text("MyType") for ad in ads}
        return [
            d for d in self._daemons if d in DAEMON_AD_TYPES and DAEMON_AD_TYPES[d] not in listed
        ]

    def _wait_for_remote_collector(self) -> str | None:
        """This host may hold no token to ask with, so its daemons' logs must tell."""
        deadline = time.monotonic() + REMOTE_COLLECTOR_TIMEOUT
        while time.monotonic() < deadline:
            self._entries += self._logs.new_entries()
            if all(self._logged(f" {name}: listed by the collector") for name in self._daemons):
                return None
            if not self._entries and time.monotonic() > deadline - REMOTE_COLLECTOR_TIMEOUT + 0.5:
                return None  # they were all running before
            time.sleep(POLL_INTERVAL)
        return "".join(self._logged("no contact with the collector")[-1:]).rstrip()

    def _check_health(self, missing: list[str], master_is_starting: bool, began: float) -> None:
        self._entries += self._logs.new_entries()
        dying = [
            name
            for name in self._daemons
            if len(self._logged(f"master: the {name} has ended")) >= MAX_DAEMON_EXITS
        ]
        if dying:
            name = dying[0]
            own_errors = self._logged(f" {name}: ending: ", f" {name}: BUG")
            causes = own_errors or self._logged(f"cannot start the {name}")
            raise self._failure(f"the {name} does not stay up", causes[-1:])
        if not (master_is_starting or find_process(self._pool, "master")):
            raise self._failure("the master ended", self._entries[-3:])
        if time.monotonic() - began > STARTUP_TIMEOUT:
            raise self._failure(f"the {missing[0]} does not answer", self._entries[-3:])
        time.sleep(POLL_INTERVAL)

    def _logged(self, *phrases: str) -> list[str]:
        return [entry for entry in self._entries if any(phrase in entry for phrase in phrases)]

    def _failure(self, what: str, entries: list[str]) -> MinicondorError:
        return MinicondorError(
            f"the pool in {self._pool.path} did not start: {what}\n{''.join(entries)}"
            f"`minicondor logs --dir {self._pool.path}` shows the rest."
        )
