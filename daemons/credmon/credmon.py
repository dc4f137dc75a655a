"""Keeping users' credentials, and refreshing each when a job needs it."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.oauth import (
    MAX_CREDENTIALS,
    PERMISSIONS_NEEDED,
    CredentialName,
    Permissions,
    credentials_needed,
)
from minicondor.security.capabilities import Secret
from minicondor.wire.oauth import (
    MAX_SECRET_BYTES,
    CredentialStatus,
    JobCredentials,
    StoreCredential,
)

from ..host.interface import Host
from ..host.process_families import TIMED_OUT
from .store import LAYOUT, CredentialStore, StoredCredential

T = TypeVar("T")
REFRESH_TIMEOUT = 45.0
MIN_RETRY_PAUSE, MAX_RETRY_PAUSE = 2.0, 60.0
"""Seconds for which a failed refresh is not tried again, however many jobs ask."""


class ServiceDown(MinicondorError):
    """A refresh failed, but a later one may not."""


class Failure(NamedTuple):
    error: MinicondorError
    retry_at: float


class Credmon:
    """Each method raises MinicondorError with a text for the credential's owner."""

    def __init__(self, host: Host, config: Config) -> None:
        self._host = host
        self._config = config
        self._writing: defaultdict[str, trio.Lock] = defaultdict(trio.Lock)
        """By owner. The store's own lock would take a thread for each job that waits."""
        self._failures: dict[Path, Failure] = {}

    async def add(self, owner: str, request: StoreCredential) -> None:
        store, credential = self._store_of(owner), _new_credential(request)
        path, candidate = store.path(request.name), store.candidate(request.name)

        def write() -> None:
            with store.locked():
                if len({*store.paths(), path}) > MAX_CREDENTIALS:
                    raise MinicondorError(f"you have {MAX_CREDENTIALS} credentials; delete one")
                store.write(candidate if credential.refresh_token else path, credential)

        async with self._writing[owner]:
            await self._on_disk(write)
            try:
                if credential.refresh_token:
                    await self._run_refresh(request.name, candidate)
            finally:
                with trio.CancelScope(shield=True):
                    await self._on_disk(lambda: candidate.unlink(missing_ok=True))
            self._failures.pop(path, None)

    async def delete(self, owner: str, name: CredentialName) -> None:
        store = self._store_of(owner)

        def unlink() -> None:
            if not (path := store.path(name)).exists():
                raise MinicondorError(f"{owner} has no credential {name}")
            with store.locked():
                path.unlink()

        async with self._writing[owner]:
            await self._on_disk(unlink)

    async def describe(self, owner: str) -> list[CredentialStatus]:
        store, now = self._store_of(owner), self._host.now()

        def status(path: Path) -> CredentialStatus | None:
            try:
                found = store.read(path)
            except MinicondorError as error:
                return CredentialStatus(CredentialName(path.stem), False, Permissions(), str(error))
            if not found:
                return None
            return CredentialStatus(
                found.name, bool(found.refresh_token), found.permissions, _why_dead(found, now)
            )

        return await self._on_disk(lambda: list(filter(None, map(status, store.paths()))))

    async def check(self, owner: str, job: ClassAd) -> None:
        """That the job's credentials are stored and alive, as far as is known without asking."""
        for name in credentials_needed(job):
            await self._read(owner, name, job)

    async def for_job(self, owner: str, job: ClassAd) -> JobCredentials:
        """One credential's failure does not keep the others from being renewed."""
        reply = JobCredentials(renew_in=self._config.real("SEC_CREDENTIAL_REFRESH"))
        for name in credentials_needed(job):
            try:
                credential, renew_at = await self._fresh(owner, name, job)
            except MinicondorError as error:
                if reply.is_temporary or not reply.problem:
                    reply.problem, reply.is_temporary = str(error), isinstance(error, ServiceDown)
                if isinstance(error, ServiceDown):
                    reply.renew_in = min(reply.renew_in, MIN_RETRY_PAUSE)
            else:
                reply.files[f"{name}.use"] = _use_file(credential)
                reply.renew_in = min(reply.renew_in, renew_at - self._host.now())
        return reply

    async def _fresh(
        self, owner: str, name: CredentialName, job: ClassAd
    ) -> tuple[StoredCredential, float]:
        """The credential, and when to look at it again."""
        credential, now = await self._read(owner, name, job), self._host.now
        if not credential.refresh_token:
            return credential, float("inf")
        if not credential.is_due(now()):
            return credential, credential.refresh_at
        path = self._store_of(owner).path(name)
        async with self._writing[owner]:
            credential, failure = await self._read(owner, name, job), self._failures.get(path)
            if credential.is_due(now()) and not (failure and now() < failure.retry_at):
                try:
                    await self._run_refresh(credential.name, path)
                    self._failures.pop(path, None)
                except MinicondorError as error:
                    self._host.log.info(f"for {owner}: {error}")
                    pause = min(((credential.expires or 0) - now()) / 4, MAX_RETRY_PAUSE)
                    self._failures[path] = Failure(error, now() + max(pause, MIN_RETRY_PAUSE))
                credential = await self._read(owner, name, job)
            if not (credential.is_due(now()) and (failure := self._failures.get(path))):
                return credential, credential.refresh_at
        if credential.has_expired(now()):
            raise failure.error.with_traceback(None)
        return credential, failure.retry_at

    async def _read(self, owner: str, name: CredentialName, job: ClassAd) -> StoredCredential:
        store, asked = self._store_of(owner), _permissions_needed(job, name)
        command = f"{name.store_command} {asked}".rstrip()
        if not (credential := await self._on_disk(lambda: store.read(store.path(name)))):
            raise MinicondorError(f"{owner} has no credential {name}; store one with `{command}`")
        if problem := _why_dead(credential, self._host.now()):
            raise MinicondorError(f"{problem}; store a new one with `{command}`")
        if not asked.is_met_by(credential.permissions):
            stored = str(credential.permissions) or "no -S or -A"
            raise MinicondorError(
                f"the credential {name} was stored with {stored}, but the job asks for {asked}; "
                f"use another handle, or replace it with `{command}`"
            )
        return credential

    async def _run_refresh(self, name: CredentialName, path: Path) -> None:
        config, service = self._config, name.service.upper()
        knobs = [f"{service}_TOKEN_URL", f"{service}_CLIENT_ID"]
        if unset := [knob for knob in knobs if not config.get(knob)]:
            raise MinicondorError(
                f"cannot refresh the credential {name}: the pool has no {' or '.join(unset)}; "
                "a secret that needs no refreshing is stored with -P"
            )
        command = [sys.executable, "-P", "-m", f"{__package__}.refresh", str(path)]
        command += map(config.text, knobs)
        if config.get(knob := f"{service}_CLIENT_SECRET_FILE"):
            command.append(str(config.path(knob)))
        # A job that is removed must not cut it short.
        with trio.CancelScope(shield=True):
            own = self._host.accounts.own
            result = await self._host.families.run_command(command, own, REFRESH_TIMEOUT)
        if result.status:
            kind = ServiceDown if result.status in (os.EX_TEMPFAIL, TIMED_OUT) else MinicondorError
            raise kind(f"cannot refresh the credential {name}: {result.error_line}")

    def _store_of(self, owner: str) -> CredentialStore:
        return CredentialStore(self._config.path("SPOOL") / LAYOUT / owner)

    async def _on_disk(self, work: Callable[[], T]) -> T:
        try:
            return await self._host.disk.run_blocking(work)
        except OSError as error:
            raise MinicondorError(f"cannot use the store of credentials: {error}") from None


def _new_credential(request: StoreCredential) -> StoredCredential:
    secret = request.secret.value
    if not 0 < len(secret) <= MAX_SECRET_BYTES or len(str(request.permissions)) > MAX_SECRET_BYTES:
        raise MinicondorError(f"a credential has from 1 to {MAX_SECRET_BYTES} bytes")
    name, permissions, text = request.name, request.permissions, secret.decode(errors="replace")
    if request.is_refresh_token:
        return StoredCredential(name, permissions, refresh_token=text)
    return StoredCredential(name, permissions, access_token=text, expires=request.expires)


def _permissions_needed(job: ClassAd, name: CredentialName) -> Permissions:
    try:
        text = os.fsencode(job.text(PERMISSIONS_NEEDED, "{}"))
        return msgspec.json.decode(text, type=dict[str, Permissions]).get(str(name), Permissions())
    except (msgspec.DecodeError, UnicodeError):
        raise MinicondorError(f"the job's {PERMISSIONS_NEEDED} is damaged") from None


def _why_dead(credential: StoredCredential, now: float) -> str:
    if credential.is_revoked:
        return f"the credential {credential.name} has expired or been revoked at its service"
    if credential.has_expired(now) and not credential.refresh_token:
        return f"the credential {credential.name} has expired"
    return ""


def _use_file(credential: StoredCredential) -> Secret:
    """One line of JSON, which is how HTCondor's plugins read it."""
    fields: dict[str, object] = {"access_token": credential.access_token, "token_type": "Bearer"}
    if credential.expires is not None:
        fields["expires_at"] = credential.expires
    return Secret(msgspec.json.encode(fields) + b"\n")
