"""SSL: both ends show an X.509 certificate. The client's name is its certificate's subject."""

import re
import ssl

from minicondor.config import Config
from minicondor.logins.adapter import SendChallenge, SendOpening, Server, Verified
from minicondor.logins.inner_tls import (
    client_context,
    load_certificate,
    receive_inside,
    send_inside,
)
from minicondor.security.capabilities import Secret

_SHORT_NAMES = {
    "commonName": "CN",
    "countryName": "C",
    "domainComponent": "DC",
    "givenName": "GN",
    "localityName": "L",
    "organizationName": "O",
    "organizationalUnitName": "OU",
    "stateOrProvinceName": "ST",
    "streetAddress": "street",
    "surname": "SN",
    "userId": "UID",
}
# What could make one value look like two parts of a subject.
_AMBIGUOUS = re.compile(r"\\|[/+](?=[\w.]+=)")


def seal(config: Config, host_name: str, payload: Secret, send: SendOpening) -> bytes:
    load_certificate(context := client_context(config), config, "CLIENT")
    return send_inside(context, host_name, payload, send)


async def unseal(server: Server, opening: bytes, send: SendChallenge) -> Verified:
    payload, certificate = await receive_inside(server, opening, send, needs_certificate=True)
    parts = ("+".join(_attribute(*pair) for pair in part) for part in certificate["subject"])
    subject = "".join(f"/{part}" for part in parts)
    return Verified(subject, payload, ssl.cert_time_to_seconds(certificate["notAfter"]))


def _attribute(name: str, value: str) -> str:
    """Like HTCondor, it writes each byte that is not printable ASCII in hex."""
    data = _AMBIGUOUS.sub(r"\\\g<0>", value).encode()
    text = "".join(chr(byte) if 32 <= byte < 127 else f"\\x{byte:02X}" for byte in data)
    return f"{_SHORT_NAMES.get(name, name)}={text}"
