"""The plugin for rsync:// URLs. A job may set RSYNC_PASSWORD in its environment."""

import subprocess
from pathlib import Path
from urllib.parse import unquote

from minicondor.errors import MinicondorError
from minicondor.plugins import Plugin

_OPTIONS = ("--recursive", "--copy-links", "--executability", "--no-motd", "--contimeout=30")


class RsyncPlugin(Plugin):
    schemes = ("rsync",)
    takes_folders = True

    def download(self, url: str, path: Path) -> None:
        source = _plain(url)
        if url.endswith("/"):
            _rsync(source, f"{path}/")
        else:
            # Only into its parent does a source arrive the same way, be it a file or a folder.
            _rsync(source, f"{path.parent}/")
            path.with_name(source.rpartition("/")[2]).replace(path)

    def upload(self, path: Path, url: str) -> None:
        _rsync("--mkpath", f"{path}/" if path.is_dir() else str(path), _plain(url))


def _plain(url: str) -> str:
    return "rsync://" + unquote(url.partition("://")[2], errors="surrogateescape")


def _rsync(*arguments: str) -> None:
    done = subprocess.run(
        ["rsync", *_OPTIONS, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
    )
    if done.returncode:
        # Its first line gives the cause; the later ones only say that something failed.
        cause = done.stderr.strip().partition("\n")[0]
        raise MinicondorError(cause or f"rsync exited with status {done.returncode}")


if __name__ == "__main__":
    RsyncPlugin().main()
