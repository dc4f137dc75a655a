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
)
