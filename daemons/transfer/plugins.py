"""Which transfer plugins a host has, and what each says of itself."""

import contextlib
import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from minicondor.classad import ClassAd, ClassAdException, parseOne
from minicondor.config import Config
from minicondor.model.accounts import Account
from minicondor.words import split_list

from ..core.families import CannotStart, Launch
from ..core.host import Host
from ..core.running import run_for

QUERY_TIMEOUT = 20.0
_LONGEST_DESCRIPTION = 1 << 16
_HARMLESS = re.compile(r"PATH|PYTHONPATH|LANG|LC_\w+|TZ|SSL_CERT_\w+|(?i:\w+_proxy)")


class Plugin(NamedTuple):
    name: str
    command: Sequence[str]
    protocol: int = 2
    """1 takes one file a call; from 4 on, data for the plugin comes in ads of its own."""
    takes_folders: bool = False
    advertises: Mapping[str, Any] = {}

    @classmethod
    def at(cls, path: str) -> "Plugin":
        return cls(os.path.basename(path), [path])


def shipped_plugins() -> dict[str, Plugin]:
    """Known without asking them, which would slow every start of a pool."""

    def module(name: str, takes_folders: bool = False) -> Plugin:
        # -P keeps the job's own files, in the current folder, from being imported.
        command = [sys.executable, "-P", "-m", f"minicondor.plugins.{name}"]
        return Plugin(f"{name}_plugin", command, takes_folders=takes_folders)

    plugins = {"file": module("file", True), "http": module("http"), "https": module("http")}
    if shutil.which("rsync"):
        plugins["rsync"] = module("rsync", True)
    if importlib.util.find_spec("boto3"):
        plugins["s3"] = module("s3")
    return plugins


async def pool_plugins(host: Host, config: Config, user: Account, folder: str) -> dict[str, Plugin]:
    """By scheme. Their answers pass through a file in `folder`, which `user` can write."""
    if not config.boolean("ENABLE_URL_TRANSFERS"):
        return {}
    plugins = shipped_plugins()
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


async def query(host: Host, path: str, user: Account, folder: str) -> dict[str, Plugin]:
    """Run `PLUGIN -classad`. One that gives no usable answer has no schemes."""
    answer = f"{folder}/.{os.path.basename(path)}.classad"

    def take_answer() -> str:
        with open(answer, errors="surrogateescape") as file:
            os.unlink(answer)
            return file.read(_LONGEST_DESCRIPTION)

    launch = Launch(path, ["-classad"], plugin_environment(host, user), folder, user, stdout=answer)
    try:
        await run_for(host, launch, QUERY_TIMEOUT)
        ad = parseOne(await host.disk.work_as(user, take_answer))
    except (CannotStart, OSError, ClassAdException) as error:
        host.log.note(f"the plugin {path} does not describe itself: {error}")
        with contextlib.suppress(OSError):
            await host.disk.work_as(user, take_answer)
        return {}
    if not (schemes := _words(ad, "SupportedMethods")):
        host.log.note(f"the plugin {path} names no SupportedMethods")
    plugin = Plugin.at(path)._replace(
        protocol=ad.integer("ProtocolVersion", 2 if ad.boolean("MultipleFileSupport") else 1),
        takes_folders=ad.boolean("TransfersFolders", False),
        advertises={name: ad[name] for name in _words(ad, "StartdAttrs") if name in ad},
    )
    return {scheme.lower(): plugin for scheme in schemes}


def plugin_environment(host: Host, user: Account) -> dict[str, str]:
    """The daemon's own, less whatever another user has no business knowing."""
    same_user = user.uid == host.accounts.own.uid
    return {
        name: text for name, text in os.environ.items() if same_user or _HARMLESS.fullmatch(name)
    }


def _words(ad: ClassAd, name: str) -> list[str]:
    return split_list(ad.text(name, ""))
