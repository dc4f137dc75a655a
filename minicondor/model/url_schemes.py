"""A URL's scheme, the plugins that come with minicondor, and what each needs on its host."""

import re
from typing import NamedTuple

_URL = re.compile(r"(?:[A-Za-z][\w.+-]*\+)?([A-Za-z][\w.-]*)://")


def scheme_of(name: str) -> str | None:
    """None unless the name is a URL. The scheme of `service+https://` is `https`."""
    url = _URL.match(name) if "://" in name else None
    return url[1].lower() if url else None


class ShippedPlugin(NamedTuple):
    schemes: tuple[str, ...]
    takes_folders: bool = False
    program: str = ""
    library: str = ""
    extra: str = ""
    """Of pyproject.toml. It brings the `library`."""
    knob: str = ""
    """One that must be set."""


SHIPPED_PLUGINS = {
    "file": ShippedPlugin(("file",), takes_folders=True),
    "http": ShippedPlugin(("http", "https")),
    "rsync": ShippedPlugin(("rsync",), takes_folders=True, program="rsync"),
    "s3": ShippedPlugin(("s3",), library="boto3", extra="s3"),
    "pelican": ShippedPlugin(("osdf", "stash", "pelican"), library="pelicanfs", extra="osdf"),
    "rclone": ShippedPlugin(
        ("gdrive", "box", "onedrive", "dav", "davs", "ftp", "sftp"),
        takes_folders=True,
        program="rclone",
    ),
    "globus": ShippedPlugin(
        ("globus",),
        takes_folders=True,
        library="globus_sdk",
        extra="globus",
        knob="GLOBUS_LOCAL_COLLECTION",
    ),
}
"""By the name of the module in `minicondor.plugins`."""
SHIPPED_SCHEMES = {scheme: each for each in SHIPPED_PLUGINS.values() for scheme in each.schemes}


def how_to_add(scheme: str) -> str:
    """The end of a sentence on a scheme that is missing. It is empty if that is none of ours."""
    plugin = SHIPPED_SCHEMES.get(scheme)
    if not plugin or not (plugin.program or plugin.extra):
        return ""
    from minicondor.extras import install_line

    line = install_line(plugin.extra) if plugin.extra else f"apt install {plugin.program}"
    knob = f", set {plugin.knob}," if plugin.knob else ""
    return f"; on an execute host, run `{line}`{knob} and then `minicondor restart`"
