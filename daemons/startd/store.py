"""The startd's database: its secret, admin orders, and claims that may still have processes."""

from minicondor.config import Config
from minicondor.security.capabilities import Secret
from minicondor.wire.codec import from_json, to_json

from ..host.interface import Host
from ..service.database import Database
from .state.admin_orders import AdminOrders
from .state.records import ClaimRecord

MIGRATIONS = [
    """
    CREATE TABLE secret (value BLOB NOT NULL);
    CREATE TABLE bookings (one INTEGER PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE claims (id TEXT PRIMARY KEY, terms BLOB NOT NULL)
    """
]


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

    def admin_orders(self) -> AdminOrders:
        row = self.db.read("SELECT value FROM bookings").fetchone()
        return from_json(row[0], AdminOrders) if row else AdminOrders()

    def save_admin_orders(self, orders: AdminOrders) -> None:
        self.db.write("REPLACE INTO bookings VALUES (1, ?)", to_json(orders))

    def claims(self) -> list[ClaimRecord]:
        rows = self.db.read("SELECT terms FROM claims ORDER BY rowid").fetchall()
        return [from_json(record, ClaimRecord) for (record,) in rows]

    async def add(self, record: ClaimRecord) -> None:
        await self.db.propose([("INSERT INTO claims VALUES (?, ?)", (record.id, to_json(record)))])

    def drop(self, id: str) -> None:
        self.db.write_lazily("DELETE FROM claims WHERE id = ?", id)
