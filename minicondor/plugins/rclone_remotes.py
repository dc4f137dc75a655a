"""From a URL to the settings of an rclone remote.

They go to rclone in its environment. Its arguments hold only `job:PATH`, so they show no secret,
and no text of a URL can be taken for an option or a connection string.
"""

import functools
import json
import os
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

from minicondor.errors import MinicondorError
from minicondor.plugins.credentials import bearer_token, secret_of, split_prefix
from minicondor.plugins.proxies import proxy_for
from minicondor.plugins.retries import RETRIED_STATUSES, TransientError, connection_failure

REMOTE = "job"
DRIVES = {
    "gdrive": "https://www.googleapis.com",
    "box": "https://api.box.com",
    "onedrive": "https://graph.microsoft.com",
}
"""Where each one's API is."""
_KNOWN_HOSTS = ("known_hosts", "/etc/ssh/ssh_known_hosts")
"""The first is in the sandbox."""
_PASSED_ON = ("PATH", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR")


def rclone_environment() -> dict[str, str]:
    """With nothing of this host's: no rclone.conf, no RCLONE_ variable and no SSH agent."""
    variables = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    if folder := os.getenv("X509_CERT_DIR"):
        variables["SSL_CERT_DIR"] = f"{folder}:{os.getenv('SSL_CERT_DIR', '/etc/ssl/certs')}"
    return variables | {"RCLONE_CONFIG": os.devnull, "HOME": os.getcwd()}


class Remote:
    def __init__(self, url: str) -> None:
        prefix, url = split_prefix(url)
        scheme, _, rest = url.partition("://")
        self._scheme = scheme = scheme.lower()
        self.uses_mlsd = scheme == "ftp"
        self.is_drive = scheme in DRIVES
        if self.is_drive:
            # As in HTCondor, the prefix is a handle, and there is no host.
            self._credential = "_".join(filter(None, (scheme, prefix)))
            self.server, path = scheme, rest.lstrip("/")
        else:
            authority, _, path = rest.partition("/")
            self._credential, self._parts = prefix, urlsplit(f"//{authority}")
            self.server = authority.rpartition("@")[2]
            if not self._parts.hostname:
                raise MinicondorError(f"the URL names no host; write {scheme}://HOST/PATH")
            if scheme == "sftp":  # as for curl, ~ is the home folder
                path = path[2:] if path.startswith("~/") else f"/{path}"
        self.path = unquote(path, errors="surrogateescape")
        self.target = f"{REMOTE}:{self.path}"

    def secret(self) -> str:
        """A token, a password or a private key, as it is now."""
        if not self._credential:
            return unquote(self._parts.password or "")
        is_token = self.is_drive or ("dav" in self._scheme and not self._parts.username)
        return (bearer_token if is_token else secret_of)(self._credential)

    def variables(self, secret: str) -> dict[str, str]:
        if self.is_drive:
            settings, web = self._drive(secret), DRIVES[self._scheme]
        elif "dav" in self._scheme:
            web = f"{self._scheme.replace('dav', 'http')}://{self.server}"
            settings = {"type": "webdav", "url": web} | self._webdav_login(secret)
        else:
            settings, web = (self._ftp if self._scheme == "ftp" else self._sftp)(secret), ""
            settings |= {"type": self._scheme, "host": self._host()}
            settings |= {"port": str(self._parts.port)} if self._parts.port else {}
        variables = {f"RCLONE_CONFIG_{REMOTE}_{key}".upper(): settings[key] for key in settings}
        if proxy := web and proxy_for(web):
            variables[f"{web.partition(':')[0]}_proxy"] = proxy
        return variables

    def _host(self) -> str:
        host = self._parts.hostname or ""
        return f"[{host}]" if ":" in host else host

    def _user(self) -> str:
        return unquote(self._parts.username or "")

    def _drive(self, token: str) -> dict[str, str]:
        # Given no expiry, rclone never tries to refresh the token itself.
        settings = {"token": json.dumps({"access_token": token, "token_type": "Bearer"})}
        settings["type"] = "drive" if self._scheme == "gdrive" else self._scheme
        return settings | (_own_onedrive(token) if self._scheme == "onedrive" else {})

    def _webdav_login(self, secret: str) -> dict[str, str]:
        if self._user():
            return {"user": self._user(), "pass": _obscured(secret)}
        return {"bearer_token": secret} if secret else {}

    def _ftp(self, secret: str) -> dict[str, str]:
        login = {"user": self._user() or "anonymous", "pass": _obscured(secret or "anonymous@")}
        return login | {"disable_mlsd": str(not self.uses_mlsd).lower()}

    def _sftp(self, secret: str) -> dict[str, str]:
        if not (self._user() and secret):
            raise MinicondorError(
                "sftp needs a user and a stored key or password: write NAME+sftp://USER@HOST/PATH"
            )
        # Without this file, rclone would take any server for the right one.
        if not (known_hosts := next(filter(Path.is_file, map(Path, _KNOWN_HOSTS)), None)):
            raise MinicondorError(
                f"the host key of {self.server} is not known; put its line in a file named "
                "known_hosts, and add that to transfer_input_files"
            )
        settings = {"user": self._user(), "known_hosts_file": str(known_hosts.absolute())}
        settings |= {"shell_type": "none", "disable_hashcheck": "true"}  # run nothing there
        if "PRIVATE KEY-----" in secret:
            return settings | {"key_pem": "".join(rf"{line}\n" for line in secret.splitlines())}
        return settings | {"pass": _obscured(secret)}


@functools.cache
def _obscured(password: str) -> str:
    """rclone takes a password only in this form, which is as secret as the password."""
    return subprocess.run(
        ["rclone", "obscure", "-"],
        input=f"{password}\n",
        env=rclone_environment(),
        capture_output=True,
        text=True,
        check=True,
    ).stdout.strip()


@functools.cache
def _own_onedrive(token: str) -> dict[str, str]:
    """rclone finds the user's drive only in its interactive setup."""
    import ssl

    import httpx

    url = f"{DRIVES['onedrive']}/v1.0/me/drive"
    try:
        response = httpx.get(
            url,
            headers={"Authorization": f"Bearer {token}"},
            timeout=60,
            verify=ssl.create_default_context(),
            proxy=proxy_for(url),
            trust_env=False,
        )
    except httpx.TransportError as error:
        raise connection_failure("onedrive", error) from None
    if not response.is_success:
        kind = TransientError if response.status_code in RETRIED_STATUSES else MinicondorError
        raise kind(f"onedrive answered {response.status_code} {response.reason_phrase}")
    drive = response.json()
    return {"drive_id": drive["id"], "drive_type": drive["driveType"]}
