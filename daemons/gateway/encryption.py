"""CEDAR's encryption: a key agreed by ECDH, and AES-GCM on each packet. It does no I/O."""

import base64

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from minicondor.wire.message import ProtocolError

IV_SIZE = TAG_SIZE = 16
_COUNTER_SIZE = 4
_MAX_PACKETS = 2**32 - 1


def derive(secret: bytes, salt: bytes, info: bytes) -> bytes:
    return HKDF(hashes.SHA256(), 32, salt, info).derive(secret)


class KeyExchange:
    """One end's key pair, for one connection."""

    def __init__(self) -> None:
        self._private = ec.generate_private_key(ec.SECP256R1())
        point = self._private.public_key().public_bytes(
            Encoding.X962, PublicFormat.UncompressedPoint
        )
        self.public = base64.b64encode(point).decode()

    def session_key(self, their_public: str) -> bytes:
        try:
            point = base64.b64decode(their_public)
            theirs = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
        except ValueError:
            raise ProtocolError("the client's public key is damaged") from None
        return derive(self._private.exchange(ec.ECDH(), theirs), b"htcondor", b"keygen")


class PacketCipher:
    """For one direction of a connection. The sender chooses the `iv`, and sends it first.

    The first packet also authenticates `handshake`, the digests of all that went in clear.
    """

    def __init__(self, key: bytes, handshake: bytes, iv: bytes = b"") -> None:
        self._cipher = AESGCM(key)
        self._handshake = handshake
        self._iv = iv
        self._packets = 0

    @property
    def overhead(self) -> int:
        """The bytes that the next packet grows by."""
        return TAG_SIZE + (0 if self._packets else IV_SIZE)

    def encrypt(self, header: bytes, data: bytes) -> bytes:
        prefix = b"" if self._packets else self._iv
        nonce, associated = self._next(header)
        return prefix + self._cipher.encrypt(nonce, data, associated)

    def decrypt(self, header: bytes, data: bytes) -> bytes:
        if len(data) < self.overhead:
            raise ProtocolError("a packet is too short to be encrypted")
        if not self._packets:
            self._iv, data = data[:IV_SIZE], data[IV_SIZE:]
        nonce, associated = self._next(header)
        try:
            return self._cipher.decrypt(nonce, data, associated)
        except InvalidTag:
            raise ProtocolError("a packet was changed on its way") from None

    def _next(self, header: bytes) -> tuple[bytes, bytes]:
        if self._packets == _MAX_PACKETS:
            raise ProtocolError("this connection has used up its nonces")
        counter = (int.from_bytes(self._iv[:_COUNTER_SIZE]) + self._packets) % 2**32
        associated = header if self._packets else self._handshake + header
        self._packets += 1
        return counter.to_bytes(_COUNTER_SIZE) + self._iv[_COUNTER_SIZE:], associated
