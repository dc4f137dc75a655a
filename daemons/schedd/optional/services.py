"""The one way from the schedd's core to its optional services."""

import trio

from minicondor.config import Config

from ...host.interface import Host
from ...rpc.session import Commands
from ..job_queue import JobQueue
from .children import Children
from .credentials import Credentials
from .grid_managers import GridManagers
from .publishing import PUBLISHER, Publishing


class OptionalServices:
    def __init__(
        self, host: Host, config: Config, queue: JobQueue, commands: Commands, tasks: trio.Nursery
    ) -> None:
        children, credentials = Children(host, config), Credentials(host, config, queue)
        self.capability, self.check_credentials = children.capability, credentials.check
        credentials.register(commands)
        Publishing(queue).register(commands)
        GridManagers(host, config, queue, children, tasks).register(commands)
        if config.boolean("ENABLE_HTTP_PUBLIC_FILES"):
            from .public_folders import PublicFolders

            PublicFolders(host, config, children, tasks).register(commands)
        if queue.stream.is_enabled:
            tasks.start_soon(children.keep_running, PUBLISHER)
