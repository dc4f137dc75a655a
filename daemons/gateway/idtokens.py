"""The IDTOKENS method. The client sends a token without its signature, and each end then proves
that it knows the signature, by a MAC over the other's nonce."""

import hmac

from minicondor.security.capabilities import Secret
from minicondor.security.tokens import BadToken, Claims, Token

from ..auth.token_issuer import TokenIssuer
from ..host.interface import Host
from .connection import CedarConnection
from .encryption import derive

NONCE_SIZE = 256
_OK = 0
_SERVER = "condor_pool@gateway"
_SALT = bytes.fromhex(
    "3e4a502047d5f4e5dc7c69bb5210cbb6167add8084f7dd9ef3ad2cca71d283dd114a4fbb7b1ee90adfa862c4"
    "4304de5473a3172f735c2cbb6e775b5d40d39face873182523f9252b623be0d4b167a3a8040cacfee9ee3da0"
    "2c0abbf4d9d8b11f89004c943923ce5d9508bb3f04bc66a3fa20a13a416c5e6f4e0d3187d45fc78335c5e485"
    "db2c5a3717970cc26e7b6b9d1965b47a67df77a31f22f08a6c0ba57097a21a9ca7c60424f72739ab5cb915a4"
    "185bd109828e35e42108ab851c08a3dffde0e3b06f3d3938cdad6df6ef9a6f6dc2cb74f0228512eb7a3d6823"
    "010684b015c12ac3014c4f9f938e384dad1e3bd745ff8c141fd70b465ba8af5d1b98b4b1"
)
"""A constant of the protocol. It is no secret."""


async def proven_token(host: Host, connection: CedarConnection, issuer: TokenIssuer) -> Token:
    """The token that the client holds. It may yet have expired or been revoked."""
    hello = await connection.receive()
    if hello.integer() != _OK:
        raise BadToken("the client has no token for this pool")
    _, login, claims = hello.integer(), hello.text(), Claims.parse(hello.text())
    if len(theirs := hello.take(hello.integer())) != NONCE_SIZE or not login.isprintable():
        raise BadToken("the client's first message about its token is damaged")
    token = Token(claims, issuer.signature(claims))
    key, ours = proof_key(claims, token.signature), host.random.randbytes(NONCE_SIZE)
    mac = proof(key, f"{login} {_SERVER}", theirs + ours)
    names = len(login.encode()), login, len(_SERVER), _SERVER
    await connection.send(_OK, *names, NONCE_SIZE, theirs, NONCE_SIZE, ours, len(mac), mac)

    answer = await connection.receive()
    status, *_ = answer.integer(), answer.integer(), answer.text(), answer.take(answer.integer())
    shown = answer.take(answer.integer())
    if status != _OK or not hmac.compare_digest(shown, proof(key, login, ours)):
        raise BadToken("the token was not signed by this pool's key, or was changed")
    return token


def proof_key(claims: Claims, signature: Secret) -> bytes:
    return derive(signature.value, _SALT + claims.text.encode(), b"master ka")


def proof(key: bytes, names: str, nonces: bytes) -> bytes:
    """The server's covers two nonces and the client's one, so neither can stand for the other."""
    return hmac.digest(key, names.encode() + b"\0" + nonces, "sha1")
