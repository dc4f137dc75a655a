"""The plugin for rsync:// URLs. A job may set RSYNC_PASSWORD and RSYNC_TIMEOUT."""

import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

from minicondor.errors import MinicondorError
from minicondor.plugins import Plugin
from minicondor.plugins.retries import Retrier, TransientError, number_variable

DEFAULT_TIMEOUT = 300
_OPTIONS = ("--recursive", "--copy-links", "--executability", "--ignore-times", "--no-motd")
_RESUME = "--partial-dir=.rsync-partial"
"""rsync checks the finished file against its source, so two versions are never joined."""
_NETWORK_STATUSES = (10, 12, 30, 35)  # socket, data stream, and the two timeouts
_SERVER_DOWN_MESSAGES = (
    "failed to connect",
    "max connections",
    "unexpectedly closed",
    "Connection reset",
    "Broken pipe",
)


class RsyncPlugin(Plugin):
    schemes = ("rsync",)
    takes_folders = True

    def __init__(self) -> None:
        self._retrier = Retrier()

    def download(self, url: str, path: Path) -> None:
        source = _plain(url)
        if url.endswith("/"):
            self._run(url, _RESUME, source, f"{path}/")
        else:
            # Only into its parent does a source arrive the same way, be it a file or a folder.
            self._run(url, _RESUME, source, f"{path.parent}/")
            path.with_name(source.rpartition("/")[2]).replace(path)

    def upload(self, path: Path, url: str) -> None:
        self._run(url, "--mkpath", f"{path}/" if path.is_dir() else str(path), _plain(url))

    def _run(self, url: str, *arguments: str) -> None:
        self._retrier.run(urlsplit(url).netloc, lambda: _rsync(*arguments))


def _plain(url: str) -> str:
    return "rsync://" + unquote(url.partition("://")[2], errors="surrogateescape")


def _rsync(*arguments: str) -> None:
    timeout = number_variable("RSYNC_TIMEOUT") or DEFAULT_TIMEOUT
    done = subprocess.run(
        [
            "rsync",
            *_OPTIONS,
            f"--contimeout={min(timeout, 30)}",
            f"--timeout={timeout}",
            *arguments,
        ],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
    )
    if not (status := done.returncode):
        return
    # Its first line gives the cause; the later ones only say that something failed.
    cause = done.stderr.strip().partition("\n")[0] or f"rsync exited with status {status}"
    if any(words in cause for words in _SERVER_DOWN_MESSAGES):
        raise TransientError(cause)
    if status in _NETWORK_STATUSES:
        raise TransientError(cause, few_retries=True)
    raise MinicondorError(cause)


if __name__ == "__main__":
    RsyncPlugin().main()
