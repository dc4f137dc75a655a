"""The dashboard's whole life: listen on the loopback interface, print the URL, and answer."""

import signal
import socket
import sys

import hypercorn.config
import hypercorn.trio
import trio

from minicondor.config import PoolFolder
from minicondor.errors import MinicondorError

from ..tasks import background_tasks
from .access_control import AccessControl, secret_from
from .dags import RightsOf
from .pool_client import PoolClient
from .routes import Site


def main(pool: PoolFolder, port: int, secret_file: str, rights_of: RightsOf) -> int:
    sys.argv[0] = "dashboard"  # the name that the daemons, and their trace, know it by
    client = PoolClient(pool)
    client.totals()
    secret = secret_from(secret_file)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        problem = f"cannot listen on port {port}: {error.strerror}; choose another with --port"
        raise MinicondorError(problem) from None
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/{secret}/"
    trio.run(_serve, Site(client, rights_of), secret, listener, url)
    return 0


async def _serve(site: Site, secret: str, listener: socket.socket, url: str) -> None:
    config = hypercorn.config.Config()
    config.bind, config.loglevel = [f"fd://{listener.detach()}"], "WARNING"
    config.include_server_header, config.graceful_timeout = False, 0.5
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:

        async def asked_to_stop() -> None:
            await anext(signals)

        print(url, flush=True)
        print("Whoever has this address can look at the pool. Ctrl-C ends it.", file=sys.stderr)
        async with background_tasks(site.shares.run):
            guarded = AccessControl(site.application(), secret)
            await hypercorn.trio.serve(guarded, config, shutdown_trigger=asked_to_stop)  # type: ignore[arg-type]
