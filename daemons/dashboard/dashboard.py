"""The dashboard's whole life: find the pool, and serve the page."""

import sys

from minicondor.config import PoolFolder

from .access_control import secret_from
from .dags import RightsOf
from .pool_client import PoolClient
from .routes import Site
from .serving import serve


def main(pool: PoolFolder, port: int, secret_file: str, rights_of: RightsOf) -> int:
    sys.argv[0] = "dashboard"  # the name that the daemons, and their trace, know it by
    client = PoolClient(pool)
    client.totals()
    site = Site(client, rights_of)
    notice = "Whoever has this address can look at the pool. Ctrl-C ends it."
    serve(site.application(), port, secret_from(secret_file), notice, site.usage_history.run)
    return 0
