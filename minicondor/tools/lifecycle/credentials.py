"""The secrets that a pool makes for itself: its key, its daemons' tokens and its TLS identity."""

import time

from minicondor.config import Config, PoolFolder
from minicondor.security import tls
from minicondor.security.identities import DAEMON_USER
from minicondor.security.keys import POOL, Keyring
from minicondor.security.levels import Level
from minicondor.security.private_files import write_private
from minicondor.security.revocation import Revoked
from minicondor.security.token_files import daemon_token_file, store_token, stored_tokens
from minicondor.security.tokens import issue_token

DAEMON_LEVELS = {
    "master": Level.ADVERTISE_MASTER,
    "negotiator": Level.NEGOTIATOR,
    "schedd": Level.ADVERTISE_SCHEDD,
    "startd": Level.ADVERTISE_STARTD,
}


def make_tls_identity(pool: PoolFolder) -> None:
    if not pool.tls_identity.exists():
        write_private(pool.tls_identity, tls.new_identity())


def make_key_and_tokens(config: Config, daemons: list[str]) -> None:
    """Only the central manager makes them. Other hosts get their tokens by joining."""
    keyring, domain = Keyring(config), config.text("TRUST_DOMAIN")
    if "collector" in daemons and POOL not in keyring.names():
        keyring.create(POOL)
    if "collector" not in daemons or not (key := keyring.key(POOL)):
        return
    folder, identity = config.path("SEC_TOKEN_DIRECTORY"), f"{DAEMON_USER}@{domain}"
    for daemon, level in DAEMON_LEVELS.items():
        path, held = daemon_token_file(folder, daemon), next(stored_tokens(folder, daemon), None)
        if not (
            path.exists()
            and held
            and held.claims.issuer == domain
            and held.claims.signature(key).value == held.signature.value
            and not Revoked.read(config).covers(held.claims)
        ):
            token = issue_token(
                POOL, key, issuer=domain, identity=identity, now=time.time(), levels=[level]
            )
            store_token(path, token.reveal())
