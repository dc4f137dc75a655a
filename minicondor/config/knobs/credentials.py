"""Users' credentials for other services"""

from minicondor.config.knob import Kind, Knob

_TOKEN_URLS = {
    "BOX": "https://api.box.com/oauth2/token",
    "GDRIVE": "https://oauth2.googleapis.com/token",
    "GLOBUS": "https://auth.globus.org/v2/oauth2/token",
    "ONEDRIVE": "https://login.microsoftonline.com/common/oauth2/v2.0/token",
}

KNOBS = (
    Knob("<SERVICE>_CLIENT_ID", Kind.TEXT, None, "The pool's OAuth client at that service."),
    Knob(
        "<SERVICE>_CLIENT_SECRET_FILE",
        Kind.PATH,
        None,
        "A private file that holds the client's secret, if it has one.",
    ),
    Knob("<SERVICE>_TOKEN_URL", Kind.TEXT, None, "Where that service refreshes tokens."),
    *(
        Knob(f"{service}_TOKEN_URL", Kind.TEXT, url, f"The same, for `{service.lower()}`.")
        for service, url in _TOKEN_URLS.items()
    ),
    Knob(
        "SEC_CREDENTIAL_REFRESH",
        Kind.REAL,
        "300",
        "The most seconds between the copies of its credentials that a running job gets.",
    ),
    Knob(
        "CREDD_POLLING_TIMEOUT",
        Kind.REAL,
        "240",
        "Seconds that a starting job waits for a token service that is down, before it is held.",
    ),
)
