"""What a job's ad says about its X.509 proxy. Importing this is slow."""

from cryptography import x509

_NOT_ABBREVIATED = {x509.NameOID.EMAIL_ADDRESS: "emailAddress"}
_PROXY_INFO = x509.ObjectIdentifier("1.3.6.1.5.5.7.1.14")  # RFC 3820


def proxy_attributes(pem: bytes) -> dict[str, str | int]:
    """Raises ValueError if there is no certificate."""
    chain = x509.load_pem_x509_certificates(pem)
    owner = next((each for each in chain if not _is_proxy(each)), None)
    subject = owner.subject if owner else chain[-1].issuer
    parts = (
        f"/{_NOT_ABBREVIATED.get(part.oid, part.rfc4514_attribute_name)}={part.value!s}"
        for part in subject
    )
    attributes: dict[str, str | int] = {
        "x509userproxysubject": "".join(parts),
        "x509UserProxyExpiration": int(min(each.not_valid_after_utc for each in chain).timestamp()),
    }
    for email in subject.get_attributes_for_oid(x509.NameOID.EMAIL_ADDRESS):
        attributes["x509UserProxyEmail"] = str(email.value)
    return attributes


def _is_proxy(certificate: x509.Certificate) -> bool:
    return any(extension.oid == _PROXY_INFO for extension in certificate.extensions)
