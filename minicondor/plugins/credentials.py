"""The job's own credentials, as a plugin finds them. The host's are never used."""

import os
import re
from pathlib import Path

import msgspec

from minicondor.errors import MinicondorError

_PREFIX = re.compile(r"\A([A-Za-z][\w.+-]*)\+(?=[\w.-]+://)")


class _UseFile(msgspec.Struct):
    access_token: str


def split_prefix(url: str) -> tuple[str, str]:
    """`lab.read+https://host` names the credential `lab_read`, and the URL `https://host`."""
    if prefix := _PREFIX.match(url):
        return prefix[1].replace(".", "_"), url[prefix.end() :]
    return "", url


def credential_file(name: str) -> Path | None:
    folder = os.getenv("_CONDOR_CREDS")
    return file if folder and (file := Path(folder, name)).exists() else None


def secret_of(name: str) -> str:
    """Read it for each try, since the starter renews it."""
    if not (file := credential_file(f"{name}.use")):
        raise MinicondorError(
            f"the job has no credential {name}; store it with mc_store_cred, "
            "and name its service in use_oauth_services"
        )
    text = file.read_text("utf-8-sig", "replace").strip()
    try:
        return msgspec.json.decode(text, type=_UseFile).access_token if text[:1] == "{" else text
    except msgspec.DecodeError:
        raise MinicondorError(f"the credential {name} has no access_token") from None


def bearer_token(name: str) -> str:
    """Checked here, because a library that refuses a header repeats it in its error."""
    if not re.fullmatch("[!-~]+", token := secret_of(name)):
        raise MinicondorError(f"the credential {name} is not a token, which is one word")
    return token
