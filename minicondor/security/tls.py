"""TLS 1.3 with self-signed certificates. The handshake that follows decides whom to trust."""

import ssl
from pathlib import Path


def client_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


def server_context(identity: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.num_tickets = 0
    context.load_cert_chain(identity)
    return context


def certificate_in(identity: Path) -> bytes:
    pem = identity.read_text()
    return ssl.PEM_cert_to_DER_cert(pem[pem.index(ssl.PEM_HEADER) :])


def new_identity() -> bytes:
    """A private key followed by its certificate, both as PEM."""
    from datetime import datetime

    from cryptography import x509  # needed once in a pool's life, and large
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "minicondor")])
    serial, start, end = x509.random_serial_number(), datetime(2020, 1, 1), datetime(9999, 12, 31)
    builder = x509.CertificateBuilder(name, name, key.public_key(), serial, start, end)
    pem = serialization.Encoding.PEM
    return key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ) + builder.sign(key, hashes.SHA256()).public_bytes(pem)
