"""The startd's file: its secret, its bookings, and the claims that may have processes running."""

import msgspec

from minicondor.config import Config
from minicondor.model.accounts import Account
from minicondor.model.slots import SlotAllocation
from minicondor.security.capabilities import Secret
from minicondor.wire.codec import from_json, to_json

from ..host.interface import Host
from ..service.database import Database
from .reservations import Reservations

MIGRATIONS = [
    """
    CREATE TABLE secret (value BLOB NOT NULL);
    CREATE TABLE bookings (one INTEGER PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE claims (id TEXT PRIMARY KEY, terms BLOB NOT NULL)
    """
]


class ClaimRecord(msgspec.Struct):
    """What never changes about a claim."""

    id: str
    slot_id: int
    dynamic_id: int
    """0 on a static slot."""
    share: SlotAllocation
    account: Account
    user: str
    submitter: str
    schedd: str
    since: float
    concurrency_limits: str
    rank: float
    admission: str
    """Stands for the rule by which its first job was let in."""

    @property
    def slot_name(self) -> str:
        return f"slot{self.slot_id}_{self.dynamic_id}" if self.dynamic_id else f"slot{self.slot_id}"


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

    def bookings(self) -> Reservations:
        row = self.db.read("SELECT value FROM bookings").fetchone()
        return from_json(row[0], Reservations) if row else Reservations()

    def save_bookings(self, bookings: Reservations) -> None:
        self.db.write("REPLACE INTO bookings VALUES (1, ?)", to_json(bookings))

    def claims(self) -> list[ClaimRecord]:
        rows = self.db.read("SELECT terms FROM claims ORDER BY rowid").fetchall()
        return [from_json(terms, ClaimRecord) for (terms,) in rows]

    async def add(self, terms: ClaimRecord) -> None:
        adding = "INSERT INTO claims VALUES (?, ?)", (terms.id, to_json(terms))
        await self.db.attempt([adding], lambda: None)

    def drop(self, id: str) -> None:
        self.db.write_lazily("DELETE FROM claims WHERE id = ?", id)
