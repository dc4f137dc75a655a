"""The startd's file: its secret, and the claims that may have processes running."""

import msgspec

from minicondor.config import Config
from minicondor.model.accounts import Account
from minicondor.model.slots import Resources
from minicondor.security.capabilities import Secret
from minicondor.wire.codec import from_json, to_json

from ..core.database import Database
from ..core.host import Host

MIGRATIONS = [
    """
    CREATE TABLE secret (value BLOB NOT NULL);
    CREATE TABLE claims (id TEXT PRIMARY KEY, terms BLOB NOT NULL)
    """
]


class Terms(msgspec.Struct):
    """What never changes about a claim."""

    id: str
    slot_id: int
    dynamic_id: int
    resources: Resources
    account: Account
    user: str
    submitter: str
    schedd: str
    since: float


class Store:
    def __init__(self, host: Host, config: Config) -> None:
        self.db = Database(host, config.path("SPOOL") / "startd.sqlite", MIGRATIONS)
        self._host = host

    async def root_secret(self) -> Secret:
        if row := self.db.read("SELECT value FROM secret").fetchone():
            return Secret(row[0])
        value = self._host.random.randbytes(32)
        self.db.write("INSERT INTO secret VALUES (?)", value)
        await self.db.saved()
        return Secret(value)

    def claims(self) -> list[Terms]:
        rows = self.db.read("SELECT terms FROM claims ORDER BY rowid").fetchall()
        return [from_json(terms, Terms) for (terms,) in rows]

    async def add(self, terms: Terms) -> None:
        adding = "INSERT INTO claims VALUES (?, ?)", (terms.id, to_json(terms))
        await self.db.attempt([adding], lambda: None)

    def drop(self, id: str) -> None:
        self.db.write_sometime("DELETE FROM claims WHERE id = ?", id)
