"""The plugin for Google Drive, Box, OneDrive, WebDAV, FTP and SFTP: it runs `rclone`."""

import json
import os
import re
import subprocess
from pathlib import Path

from minicondor.errors import MinicondorError
from minicondor.model.url_schemes import SHIPPED_PLUGINS
from minicondor.plugins import Plugin
from minicondor.plugins.rclone_remotes import Remote, rclone_environment
from minicondor.plugins.retries import Retrier, TransientError

_OPTIONS = (
    *("--ignore-times", "--copy-links", "--contimeout=30s", "--use-json-log", "--stats=0"),
    "--retries=1",  # the longer waits are the Retrier's
)
_IN_ONE_PIECE = ("--low-level-retries=1", "--multi-thread-streams=0")
"""Only the drives have checksums, which would show pieces from two versions of a file."""
_NOT_FOUND_STATUSES = (3, 4)
_RECORD_STARTS = ('{"level"', '{"time"')  # of rclone's older and newer versions
_PREAMBLE = re.compile(r"Attempt 1/1 failed with \d+ errors and: |.*Failed to create .*?\": ")
# rclone's exit status seldom tells the cause, so its words must.
_SERVER_DOWN = re.compile(
    r"connection refused|connection reset|closed network connection|broken pipe|\bEOF\b"
    r"|connection lost|no route to host|network is unreachable|server closed|[Rr]ate ?Limit"
    r"|\b(408|421|425|426|429|502|503|504)\b[ :]"
)
_SELDOM_MENDS = re.compile(r"no such host|timeout|misbehaving|corrupted on transfer|\b500\b[ :]")


class RclonePlugin(Plugin):
    schemes = SHIPPED_PLUGINS["rclone"].schemes
    takes_folders = True

    def __init__(self) -> None:
        self._retrier = Retrier()

    def download(self, url: str, path: Path) -> None:
        remote = Remote(url)
        self._run(remote, "copyto", remote.target, str(path.absolute()))
        if not path.exists():  # rclone makes nothing of an empty folder
            path.mkdir()

    def upload(self, path: Path, url: str) -> None:
        remote = Remote(url)
        command = ["copy", "--create-empty-src-dirs"] if path.is_dir() else ["copyto"]
        self._run(remote, *command, str(path.absolute()), remote.target)

    def _run(self, remote: Remote, *arguments: str) -> None:
        def attempt() -> None:
            secret = remote.secret()
            done = subprocess.run(
                ["rclone", *_OPTIONS, *([] if remote.is_drive else _IN_ONE_PIECE), *arguments],
                env=rclone_environment() | remote.variables(secret),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
            )
            if not done.returncode:
                return None
            cause = _cause(done).replace(secret or "\0", "(hidden)")
            if remote.secret() != secret:  # it was renewed meanwhile
                raise TransientError(cause)
            if remote.uses_mlsd and cause.startswith("501 "):
                # So some FTP servers answer MLSD for a missing folder, and rclone expects 550.
                remote.uses_mlsd = False
                return attempt()
            if done.returncode in _NOT_FOUND_STATUSES:
                raise MinicondorError(f"{remote.server} has no such file or folder ({cause})")
            words = cause.replace(os.path.basename(remote.path) or "\0", "")
            if _SERVER_DOWN.search(words):
                raise TransientError(cause)
            if _SELDOM_MENDS.search(words):
                raise TransientError(cause, few_retries=True)
            if not secret and re.search(r"\b(401|530)\b", words):
                cause += "; the URL names no credential, as NAME+ before its scheme would"
            raise MinicondorError(cause)

        self._retrier.run(remote.server, attempt)


def _cause(done: "subprocess.CompletedProcess[str]") -> str:
    """The last error in rclone's log sums up the others. One that is fatal at once is not JSON."""
    lines = done.stderr.splitlines()
    records = [json.loads(line) for line in lines if line.startswith(_RECORD_STARTS)]
    errors = [each["msg"] for each in records if each["level"] in ("error", "critical", "fatal")]
    text = _PREAMBLE.sub("", errors[-1] if errors else done.stderr)
    return " ".join(text.split())[:600] or f"rclone exited with status {done.returncode}"


if __name__ == "__main__":
    RclonePlugin().main()
