"""The processes that the schedd keeps running, other than shadows and starters.

None of them keeps any state. Each calls the schedd with a capability that names it.
"""

from collections.abc import Callable
from typing import Any, NoReturn

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.accounts import Account
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level
from minicondor.wire.message import Cause, Refused
from minicondor.wire.spawn_args import ScheddChildSpawnArgs

from ...host.interface import Host
from ...rpc.session import Exchange
from ...service.supervision import supervise
from ...tasks import Retries


class Children:
    def __init__(self, host: Host, config: Config) -> None:
        self._host = host
        self._config = config
        self._capabilities: dict[str, Capability] = {}

    def capability(self, level: Level, name: str) -> Capability | None:
        return self._capabilities.get(name) if level is Level.SUPERVISION else None

    def forget(self, name: str) -> None:
        del self._capabilities[name]

    async def keep_running(self, name: str, user: Account | None = None) -> NoReturn:
        host, retries = self._host, Retries(0.1, 30)
        while True:
            capability = self._capabilities[name] = host.new_capability(Level.SUPERVISION, name)
            try:
                if earlier := host.processes.find(name):
                    await earlier.kill()
                args = ScheddChildSpawnArgs(capability, host.network.address)
                await supervise(host, await host.processes.spawn(name, self._config, args, user))
            except MinicondorError as error:
                host.log.info(f"cannot start {name}: {error}")
            await retries.pause()


def require_caller(caller: Exchange[Any], is_allowed: Callable[[str], bool]) -> None:
    if not is_allowed(caller.peer.name):
        raise Refused(Cause.PERMISSION, f"{caller.peer.name} may not send this request")
