"""KERBEROS, through GSSAPI. The server needs only its keytab, and never calls the KDC."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import gssapi

from minicondor.config import Config
from minicondor.logins.adapter import LoginFailed, SendChallenge, SendOpening, Server, Verified
from minicondor.logins.map_file import domains_of_realms
from minicondor.security.capabilities import Secret

_MECHANISM = gssapi.MechType.kerberos
_FLAGS = [gssapi.RequirementFlag.mutual_authentication, gssapi.RequirementFlag.confidentiality]
_USER = re.compile(r"([^/@\\]+)@([^/@\\]+)")


def seal(config: Config, host_name: str, payload: Secret, send: SendOpening) -> bytes:
    with _errors("klist shows your tickets, and kinit gets a new one"):
        service = _service(config, host_name)
        context = _context(name=service, usage="initiate", mech=_MECHANISM, flags=_FLAGS)
        opening = context.step()
    with _errors("the server did not prove who it is"):
        context.step(send(opening))
        if not context.complete:
            raise LoginFailed("the server did not prove who it is")
        return bytes(context.encrypt(payload.value))


async def unseal(server: Server, opening: bytes, send: SendChallenge) -> Verified:
    config = server.config

    def accept() -> tuple[Any, bytes]:
        with _errors("the server refused the ticket"):
            context = _context(creds=server_keys(config), usage="accept")
            challenge = context.step(opening)
            if not (challenge and context.complete):
                raise LoginFailed("the client did not ask for mutual authentication")
            return context, challenge

    def verify() -> Verified:
        with _errors("the server refused the ticket"):
            payload = Secret(context.decrypt(sealed))
            name = bytes(context.initiator_name).decode(errors="backslashreplace")
            own_realm = bytes(context.target_name).decode(errors="replace").rpartition("@")[2]
            expires = server.now() + context.lifetime
        return Verified(name, payload, expires, default_identity=_user(config, name, own_realm))

    context, challenge = await server.run_blocking("KERBEROS", accept)
    sealed = await send(challenge)
    return await server.run_blocking("KERBEROS", verify)


def server_keys(config: Config) -> Any:
    # A replayed ticket is of no use without its session key, so no replay cache is needed.
    store = {"rcache": "none:"}
    if config.text("KERBEROS_SERVER_KEYTAB"):
        store["keytab"] = str(config.path("KERBEROS_SERVER_KEYTAB"))
    with _errors("the pool's owner should check KERBEROS_SERVER_KEYTAB"):
        name = _service(config, "")
        return gssapi.Credentials(name=name, usage="accept", mechs=[_MECHANISM], store=store)


def _user(config: Config, principal: str, own_realm: str) -> str:
    """Nobody, for a principal such as host/node1 or ada/admin, or from an unlisted realm."""
    domains = domains_of_realms(config)
    if domains is None:
        domains = {own_realm: config.text("UID_DOMAIN")}
    parts = _USER.fullmatch(principal)
    return f"{parts[1]}@{domains[parts[2]]}" if parts and parts[2] in domains else ""


def _service(config: Config, host_name: str) -> Any:
    """With no host name, it stands for the service under any name that the keytab has."""
    if principal := config.text("KERBEROS_SERVER_PRINCIPAL"):
        return gssapi.Name(principal, gssapi.NameType.kerberos_principal)
    name = f"{config.text('KERBEROS_SERVER_SERVICE', 'host')}@{host_name}".removesuffix("@")
    return gssapi.Name(name, gssapi.NameType.hostbased_service)


def _context(**options: object) -> Any:
    context = gssapi.SecurityContext(**options)
    context.__DEFER_STEP_ERRORS__ = False  # or a failed step would return as if it had worked
    return context


@contextlib.contextmanager
def _errors(advice: str) -> Iterator[None]:
    try:
        yield
    except gssapi.exceptions.GSSError as error:
        # The minor status is Kerberos's own, and the major one is usually "unspecified failure".
        status = (error.min_code, False) if error.min_code else (error.maj_code, True)
        raise LoginFailed(f"{' '.join(error.get_all_statuses(*status))}; {advice}") from None
    except gssapi.exceptions.GeneralError as error:
        raise LoginFailed(f"{error}; {advice}") from None
