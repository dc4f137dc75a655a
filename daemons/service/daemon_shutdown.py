"""DAEMON_SHUTDOWN: a daemon exits on purpose, and the master does not restart it."""

import contextlib
from collections.abc import Callable, Iterable

import trio

from minicondor.config import Config
from minicondor.config.daemon_off_files import clean_exit_file
from minicondor.wire.collector import Listing

from ..host.interface import Host

_KNOBS = ("DAEMON_SHUTDOWN", "DAEMON_SHUTDOWN_FAST")


def exit_without_restart(host: Host, config: Config) -> None:
    with contextlib.suppress(OSError):  # it will be restarted, and try again
        clean_exit_file(config, host.name).touch()
    host.processes.request_stop()


async def watch_for_shutdown(
    host: Host, config: Config, listings: Callable[[], Iterable[Listing]]
) -> None:
    rules = {knob: rule for knob in _KNOBS if (rule := config.expression(knob)) is not None}
    while rules:
        await trio.sleep(min(config.real("POLLING_INTERVAL"), config.real("UPDATE_INTERVAL")))
        ads = [listing.ad for listing in listings()]
        own = [ad for ad in ads if ad["MyType"] == ads[0]["MyType"]]
        for knob, rule in rules.items():
            if any(rule.holds(ad, world=host.world) for ad in own):
                host.log.info(f"stopping, since {knob} is true: {rule}")
                exit_without_restart(host, config)
                return
