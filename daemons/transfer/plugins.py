"""Which transfer plugins a host has, and what each supports."""

import contextlib
import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from minicondor.classad import ClassAd, ClassAdException, parseOne
from minicondor.config import Config
from minicondor.model.accounts import Account
from minicondor.model.safe_open import safe_open_nonblocking
from minicondor.model.url_schemes import SHIPPED_PLUGINS
from minicondor.words import split_list

from ..host.interface import Host
from ..host.process_families import CannotStart, ProcessSpec, run_with_timeout

PLUGIN_KNOBS = ("PELICAN_FEDERATION_DISCOVERYURL", "GLOBUS_LOCAL_COLLECTION")
"""Plugins get them as variables."""
STOP_TIME = 2.0
"""Less than a starter waits for a transfer to stop."""
QUERY_TIMEOUT = 20.0
_MAX_DESCRIPTION_BYTES = 1 << 16
_NEEDS_OUR_PYTHON = re.compile(
    rb"#! */usr/bin/env +python3?\s.*^[ \t]*(from|import) +minicondor\b", re.DOTALL | re.MULTILINE
)
_PUBLIC_VARIABLES = re.compile(
    r"PATH|PYTHONPATH|LANG|LC_\w+|TZ|SSL_CERT_\w+|X509_CERT_DIR|(?i:\w+_proxy)"
    r"|(CONDOR_)?CURL_MAX_\w+|HTTP_TRIES|RSYNC_TIMEOUT"
)


class Folders(Enum):
    """What a plugin is given when a folder is uploaded."""

    FILES_ONLY = auto()
    """As in HTCondor."""
    FOLDERS_AND_FILES = auto()
    WHOLE = auto()


class PluginInfo(NamedTuple):
    name: str
    command: Sequence[str]
    protocol: int = 2
    """1 takes one file a call; from 4 on, data for the plugin comes in ads of its own."""
    folders: Folders = Folders.FILES_ONLY
    advertises: Mapping[str, Any] = {}
    prefixes: tuple[str, ...] = ()
    """It gets the job's variables that begin so, beside those that begin with its name."""
    stop_time: float = 0
    """Seconds between SIGTERM and SIGKILL, for one that has work to call off elsewhere."""

    @classmethod
    def at(cls, path: str) -> "PluginInfo":
        """It blocks. A plugin written on `minicondor.plugins` gets the Python that has that."""
        with contextlib.suppress(OSError), open(path, "rb", opener=safe_open_nonblocking) as file:
            if _NEEDS_OUR_PYTHON.match(file.read(_MAX_DESCRIPTION_BYTES) or b""):
                return cls(os.path.basename(path), [sys.executable, path])
        return cls(os.path.basename(path), [path])


def shipped_plugins(config: Config) -> dict[str, PluginInfo]:
    """Known without asking them, which would slow every start of a pool."""
    plugins: dict[str, PluginInfo] = {}
    for name, shipped in SHIPPED_PLUGINS.items():
        if (
            (not shipped.knob or config.get(shipped.knob))
            and (not shipped.program or shutil.which(shipped.program))
            and (not shipped.library or importlib.util.find_spec(shipped.library))
        ):
            plugin = PluginInfo(
                f"{name}_plugin",
                # -P keeps the job's own files, in the current folder, from being imported.
                [sys.executable, "-P", "-m", f"minicondor.plugins.{name}"],
                folders=Folders.WHOLE if shipped.takes_folders else Folders.FILES_ONLY,
                prefixes=("CURL_",),
                stop_time=STOP_TIME if name == "globus" else 0,
            )
            plugins |= dict.fromkeys(shipped.schemes, plugin)
    return plugins


async def pool_plugins(
    host: Host, config: Config, user: Account, folder: str
) -> dict[str, PluginInfo]:
    """By scheme. Their answers pass through a file in `folder`, which `user` can write."""
    if not config.boolean("ENABLE_URL_TRANSFERS"):
        return {}
    plugins = shipped_plugins(config)
    for path in config.words("FILETRANSFER_PLUGINS"):
        plugins |= await query(host, path, user, folder)
    return plugins


async def transfer_attributes(host: Host, config: Config) -> dict[str, Any]:
    """What a startd adds to each of its slots' ads."""
    plugins = await pool_plugins(host, config, host.accounts.own, str(config.path("LOG")))
    attributes = {
        name: value for each in plugins.values() for name, value in each.advertises.items()
    }
    attributes |= {"HasFileTransfer": True, "HasIOProxy": True, "HasSelfCheckpointTransfers": True}
    if plugins:
        methods = ",".join(sorted(plugins))
        attributes |= {"HasFileTransferPluginMethods": methods, "HasJobTransferPlugins": True}
    return attributes


async def query(host: Host, path: str, user: Account, folder: str) -> dict[str, PluginInfo]:
    """Run `PLUGIN -classad`. One that gives no usable answer has no schemes."""
    answer = f"{folder}/.{os.path.basename(path)}.classad"

    def read_answer() -> str:
        with open(answer, errors="surrogateescape") as file:
            os.unlink(answer)
            return file.read(_MAX_DESCRIPTION_BYTES)

    plugin = await host.disk.run_as_user(user, lambda: PluginInfo.at(path))
    program, *arguments = *plugin.command, "-classad"
    spec = ProcessSpec(
        program, arguments, plugin_environment(host, user), folder, user, stdout=answer
    )
    try:
        await run_with_timeout(host.families, spec, QUERY_TIMEOUT)
        text = await host.disk.run_as_user(user, read_answer)
    except (CannotStart, OSError) as error:
        host.log.info(f"the plugin {path} does not describe itself: {error}")
        with contextlib.suppress(OSError):
            await host.disk.run_as_user(user, read_answer)
        return {}
    ad = ClassAd()
    for line in text.splitlines():
        with contextlib.suppress(ClassAdException):  # a banner, which HTCondor skips too
            ad.update(parseOne(line.rstrip("; ")))
    if not (schemes := _words(ad, "SupportedMethods")):
        host.log.info(f"the plugin {path} names no SupportedMethods")
    declared = {None: Folders.FILES_ONLY, False: Folders.FOLDERS_AND_FILES, True: Folders.WHOLE}
    plugin = plugin._replace(
        protocol=ad.integer("ProtocolVersion", 2 if ad.boolean("MultipleFileSupport") else 1),
        folders=declared[ad.boolean("TransfersFolders")],
        advertises={name: ad[name] for name in _words(ad, "StartdAttrs") if name in ad},
    )
    return {scheme.lower(): plugin for scheme in schemes}


def plugin_environment(host: Host, user: Account) -> dict[str, str]:
    """The daemon's environment. Another user gets only the variables that hold no secrets."""
    same_user = user.uid == host.accounts.own.uid
    return {
        name: text
        for name, text in os.environ.items()
        if same_user or _PUBLIC_VARIABLES.fullmatch(name)
    }


def _words(ad: ClassAd, name: str) -> list[str]:
    return split_list(ad.text(name, ""))
