"""Logins"""

from minicondor.config.knob import Kind, Knob

_LEVELS = "READ WRITE ADMINISTRATOR DAEMON NEGOTIATOR ADVERTISE_STARTD ADVERTISE_SCHEDD"
_LEVELS += " ADVERTISE_MASTER"

READ_BY_TOOLS = (
    Knob(
        "SEC_DEFAULT_AUTHENTICATION_METHODS",
        Kind.WORDS,
        None,
        "Any of KERBEROS, SSL, MUNGE and SCITOKENS. FS and IDTOKENS always work.",
    ),
    Knob(
        "SEC_CLIENT_AUTHENTICATION_METHODS",
        Kind.WORDS,
        None,
        "The only methods that a tool tries on another host's daemon, in order.",
    ),
    Knob("KERBEROS_SERVER_SERVICE", Kind.TEXT, "host", "A daemon's principal is SERVICE/HOST."),
    Knob("KERBEROS_SERVER_PRINCIPAL", Kind.TEXT, None, "A daemon's principal, on every host."),
    Knob("AUTH_SSL_CLIENT_CERTFILE", Kind.PATH, None, "Your certificate."),
    Knob("AUTH_SSL_CLIENT_KEYFILE", Kind.PATH, None, "Its key, if that is in another file."),
    Knob("AUTH_SSL_CLIENT_CAFILE", Kind.PATH, None, "Authorities for daemons and token issuers."),
    Knob("AUTH_SSL_CLIENT_CADIR", Kind.PATH, None, "A folder of them, after `openssl rehash`."),
    Knob("AUTH_SSL_CLIENT_USE_DEFAULT_CAS", Kind.BOOLEAN, "true", "Trust the system's too."),
    Knob("SCITOKENS_FILE", Kind.PATH, None, "Your bearer token, in place of discovering one."),
    Knob("MUNGE_SOCKET", Kind.PATH, None, "The socket of munged, if not the usual one."),
)
KNOBS = (
    *READ_BY_TOOLS,
    *(
        Knob(f"SEC_{level}_AUTHENTICATION_METHODS", Kind.WORDS, None, f"The methods for {level}.")
        for level in _LEVELS.split()
    ),
    *(
        Knob(f"SEC_<LEVEL>_{what}", Kind.TEXT, None, "It is always as for REQUIRED.")
        for what in ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY")
    ),
    Knob("CERTIFICATE_MAPFILE", Kind.PATH, None, "Lines of METHOD NAME USER."),
    Knob(
        "CERTIFICATE_MAPFILE_ASSUME_HASH_KEYS",
        Kind.BOOLEAN,
        "false",
        "Whether a NAME is a regular expression only between slashes.",
    ),
    Knob("KERBEROS_SERVER_KEYTAB", Kind.PATH, None, "The daemons' keytab, if not the system's."),
    Knob("KERBEROS_MAP_FILE", Kind.PATH, None, "Lines of REALM = DOMAIN, for every realm."),
    Knob("AUTH_SSL_SERVER_CERTFILE", Kind.PATH, None, "This host's certificate."),
    Knob("AUTH_SSL_SERVER_KEYFILE", Kind.PATH, None, "Its key, if that is in another file."),
    Knob("AUTH_SSL_SERVER_CAFILE", Kind.PATH, None, "Authorities for users' certificates."),
    Knob("AUTH_SSL_SERVER_CADIR", Kind.PATH, None, "A folder of them, after `openssl rehash`."),
    Knob("AUTH_SSL_SERVER_USE_DEFAULT_CAS", Kind.BOOLEAN, "false", "Trust the system's too."),
    Knob("SCITOKENS_SERVER_AUDIENCE", Kind.WORDS, None, "The audiences that mean this host."),
    Knob("SCITOKENS_ISSUERS", Kind.WORDS, None, "Issuers to trust besides those in the map file."),
)
