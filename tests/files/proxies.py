"""A certificate to stand in for an X.509 proxy."""

import datetime

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding


def write_proxy(path, hours):
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=Ann,O=Lab")
    end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=hours)
    start = end - datetime.timedelta(days=30)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end)
    path.with_suffix(".new").write_bytes(certificate.sign(key, None).public_bytes(Encoding.PEM))
    path.with_suffix(".new").replace(path)
    return int(end.timestamp())
