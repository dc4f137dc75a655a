"""Keeping secrets out of a trace.

The pool's own secrets are never written: a message's body is kept only if its type is listed
here, and capabilities are blanked first. What users put in their ads is hidden on the way out.
"""

import json
import re

HIDDEN = "(hidden)"
_SAFE_MESSAGES = frozenset(
    {
        *("ClusterReserved", "ClusterAd", "Submitted", "ActOnJobs", "EditJobs", "Outcomes"),
        *("Negotiate", "Submitter", "RequestClaim", "ClaimActivated", "ShadowReady", "ClaimLost"),
        *(
            "RunJob",
            "WithdrawNext",
            "NextWithdrawn",
            "Orders",
            "Progress",
            "RunEnded",
            "SlotOrders",
        ),
        *("FetchInputs", "DeliverOutputs", "Transferred", "Refusal", "UpdateGridJob"),
    }
)
_WITH_CAPABILITIES = frozenset({"Matches", "ClaimGranted"})
_CAPABILITY_SECRET = re.compile(rb'"[0-9a-f]{32,}"\]')

_SECRET_WORDS = r"secret|passw|token|credential|(?:private|api|access)[_-]?key|cookie"
_SECRET_NAME = re.compile(_SECRET_WORDS, re.IGNORECASE)
_ENVIRONMENTS = ("environment", "env")
_IN_TEXT = [
    (re.compile(r"(?<=://)[^/@\s]{1,500}(?=@)"), HIDDEN),
    (re.compile(r"(://[^\s?,;\"]{1,2000}\?)[^\s,\"']+"), rf"\1{HIDDEN}"),
    (re.compile(r"eyJ[\w-]{1,2000}\.[\w-]+\.[\w-]+"), HIDDEN),
    (
        re.compile(
            rf"((?:{_SECRET_WORDS})[\w-]{{0,40}}=|-[\w-]{{0,40}}(?:{_SECRET_WORDS})\w{{0,9}} +)"
            r"(?:'[^']*'|\S+)",
            re.IGNORECASE,
        ),
        rf"\1{HIDDEN}",
    ),
]


def body_to_keep(name: str, payload: bytes) -> bytes:
    if name in _SAFE_MESSAGES:
        return payload[len(name) + 1 :]
    if name in _WITH_CAPABILITIES:
        return _CAPABILITY_SECRET.sub(b'"%b"]' % HIDDEN.encode(), payload[len(name) + 1 :])
    return b""


def redact_body(body: str) -> str:
    try:
        return json.dumps(redact(json.loads(body)))
    except (ValueError, RecursionError):
        return ""


def redact(value: object, name: str = "") -> object:
    """Any JSON value, as it may be shown. `name` is the field or attribute that holds it."""
    if isinstance(value, list):
        return [redact(item, name) for item in value]
    if isinstance(value, dict):
        return {key: redact(item, name if key == "expr" else key) for key, item in value.items()}
    if not (isinstance(value, str) and value):
        return value
    if name.lower() in _ENVIRONMENTS or _SECRET_NAME.search(name):
        return HIDDEN
    return redact_text(value)


def redact_text(text: str) -> str:
    for pattern, replacement in _IN_TEXT:
        text = pattern.sub(replacement, text)
    return text
