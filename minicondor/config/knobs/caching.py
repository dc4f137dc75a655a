"""Proxies and public input files"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob("HTTP_PROXY", Kind.URL, None, "The proxy for this host's `http://` transfers."),
    Knob(
        "HTTP_PROXY_LOGIN_FILE",
        Kind.PATH,
        None,
        "A file with `USER:PASSWORD` for that proxy, which the jobs' accounts can read.",
    ),
    Knob("NO_PROXY", Kind.WORDS, None, "The hosts, domains and CIDR ranges that need no proxy."),
    Knob(
        "ENABLE_HTTP_PUBLIC_FILES",
        Kind.BOOLEAN,
        "false",
        "Whether this submit host offers `public_input_files` over HTTP.",
    ),
    Knob(
        "HTTP_PUBLIC_FILES_ADDRESS",
        Kind.TEXT,
        None,
        "The web server's `HOST:PORT`. If unset, the pool's own server keeps a free port.",
    ),
    Knob(
        "HTTP_PUBLIC_FILES_ROOT_DIR",
        Kind.PATH,
        None,
        "The folder that your own web server serves. If unset, the pool runs a server.",
    ),
    Knob(
        "HTTP_PUBLIC_FILES_STALE_AGE",
        Kind.REAL,
        "604800",
        "Seconds after which the copy of a public file that no job has asked for is removed.",
    ),
)
