"""Finding mistakes in the knobs and files for logins, before a user meets them.

These are warnings: a method that is not set up lets nobody in, and the pool works without it.
"""

import os
import ssl
from collections.abc import Iterable, Iterator

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.logins.adapter import adapter_for
from minicondor.logins.inner_tls import load_authorities, load_certificate
from minicondor.logins.map_file import domains_of_realms, read_rules
from minicondor.wire.handshake import Method

_FILES = ("CERTIFICATE_MAPFILE", "KERBEROS_MAP_FILE", "KERBEROS_SERVER_KEYTAB")
_TLS_FILES = tuple(f"AUTH_SSL_SERVER_{end}" for end in ("CERTFILE", "KEYFILE", "CAFILE", "CADIR"))


def login_warnings(config: Config, methods: Iterable[str]) -> Iterator[str]:
    for knob in (*_FILES, *_TLS_FILES):
        if (path := config.text(knob)) and not path.startswith(("/", "~", "FILE:/")):
            problem = f"daemons run in another folder, so set {knob} to {os.path.abspath(path)}"
            yield str(config.error(knob, problem))
    for method in map(Method, methods):
        try:
            yield from _check(config, method)
        except MinicondorError as error:
            yield f"nobody can log in by {method}: {error}"


def _check(config: Config, method: Method) -> Iterator[str]:
    adapter_for(method)
    rules = [rule for rule in read_rules(config) if rule.method == method]
    for rule in rules:
        rule.compiled()
    if method is Method.KERBEROS:
        from minicondor.logins.kerberos import server_keys

        server_keys(config)
        domains_of_realms(config)
    if method in (Method.SSL, Method.SCITOKENS):
        load_certificate(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), config, "SERVER")
        if not rules:
            raise MinicondorError(f"CERTIFICATE_MAPFILE has no line for {method}")
    if method is Method.SSL:
        load_authorities(context, config, "SERVER")
        named = config.text("AUTH_SSL_SERVER_CAFILE") or config.text("AUTH_SSL_SERVER_CADIR")
        if not (named or config.boolean("AUTH_SSL_SERVER_USE_DEFAULT_CAS")):
            raise MinicondorError("no authority is trusted; set AUTH_SSL_SERVER_CAFILE")
    if method is Method.SCITOKENS and not config.words("SCITOKENS_ISSUERS"):
        fix = "list the issuers that it is for in SCITOKENS_ISSUERS"
        yield from (f"{r.place}: this names no https issuer; {fix}" for r in rules if not r.issuer)
