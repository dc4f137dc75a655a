"""Asking for the gateway, and pointing HTCondor's own clients at it."""

import contextlib
from collections.abc import Mapping

from minicondor.config import Config, PoolFolder
from minicondor.config.process_records import find_process
from minicondor.config.settings import read_settings


def with_gateway(pool: PoolFolder, settings: Mapping[str, str]) -> dict[str, str]:
    """The settings, with the gateway added to DAEMON_LIST unless it is there already."""
    given = {name.upper(): name for name in settings}.get("DAEMON_LIST")
    saved = {name.upper(): value for name, value in read_settings(pool).items()}
    listed = settings[given] if given else saved.get("DAEMON_LIST", "$(DAEMON_LIST)")
    if "GATEWAY" in listed.upper():
        return dict(settings)
    daemons = listed if given else "$(DAEMON_LIST)"
    return {**settings, given or "DAEMON_LIST": f"{daemons} GATEWAY"}


def client_variables(config: Config) -> dict[str, str]:
    """What HTCondor's clients need in their environment; nothing, if the pool has no gateway."""
    if "GATEWAY" not in map(str.upper, config.words("DAEMON_LIST")):
        return {}
    return {"CONDOR_CONFIG": str(config.path("GATEWAY_CLIENT_CONFIG"))}


def gateway_is_ready(pool: PoolFolder, config: Config) -> bool:
    """Whether the clients' file has the address at which the gateway now listens."""
    with contextlib.suppress(FileNotFoundError):
        if (process := find_process(pool, "gateway")) and process.address:
            written = config.path("GATEWAY_CLIENT_CONFIG").read_text(errors="replace")
            return process.address.replace(">", "?") in written
    return False
