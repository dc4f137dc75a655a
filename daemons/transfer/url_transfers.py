"""Moving one run's URLs, each with the plugin for its scheme."""

import errno
import os
import re
from collections.abc import Mapping, Sequence

import trio

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.files.errors import TransferError, file_error
from minicondor.files.plan import CREDENTIALS, TransferPlan
from minicondor.model.environment import job_environment

from ..host.interface import Host
from ..host.process_families import CannotStart, ProcessSpec
from ..host.run_process import run_with_timeout
from .plugin_call import NOT_STARTED, PluginCall, TransferRequest, redact_urls
from .plugins import Folders, PluginInfo, plugin_environment, pool_plugins, query
from .transfer_stats import TransferStats
from .user_files import UserFiles


class UrlTransfers:
    def __init__(
        self,
        host: Host,
        config: Config,
        files: UserFiles,
        plan: TransferPlan,
        sandbox: str,
        variables: Mapping[str, str],
    ) -> None:
        """`variables` tell a plugin where the sandbox's own files are."""
        self._host = host
        self._config = config
        self._files = files
        self._plan = plan
        self._sandbox = sandbox
        self._variables = variables

    async def move(
        self, errands: Sequence[TransferRequest], ledger: TransferStats, *, upload: bool
    ) -> None:
        """A plugin that fails does not stop the next. The first failure is raised at the end."""
        plugins = await self._plugins(errands)
        shares: dict[str, tuple[PluginInfo, list[TransferRequest]]] = {}
        problems: list[TransferError] = []
        for errand in sorted(errands, key=lambda errand: errand.scheme):
            if plugin := plugins.get(errand.scheme):
                shares.setdefault(plugin.command[-1], (plugin, []))[1].append(errand)
            elif not problems:
                known = ", ".join(sorted(plugins)) or "none"
                text = f"no plugin handles {redact_urls(errand.url)}; this host has {known}"
                problems.append(TransferError(errno.EPROTONOSUPPORT, text))
        for plugin, share in shares.values():
            try:
                for part in _calls(plugin, share):
                    await self._call(plugin, part, ledger, upload)
            except TransferError as problem:
                problems.append(problem)
        if problems:
            raise problems[0]

    async def _plugins(self, errands: Sequence[TransferRequest]) -> dict[str, PluginInfo]:
        host, user, brought = self._host, self._files.user, self._plan.plugins
        if not self._config.boolean("ENABLE_URL_TRANSFERS"):
            raise TransferError(errno.EPERM, "this host runs no plugins (ENABLE_URL_TRANSFERS)")
        plugins = {}
        if any(errand.scheme not in brought for errand in errands):
            plugins = await pool_plugins(host, self._config, user, self._sandbox)
        for scheme, item in brought.items():
            plugin = PluginInfo.at(path := f"{self._sandbox}/{item.name}")
            # A job's plugin need not answer -classad, so it is asked only when that matters.
            if any(errand.is_folder and errand.scheme == scheme for errand in errands):
                answers = (await query(host, path, user, self._sandbox)).values()
                plugin = plugin._replace(folders=next(iter(answers), plugin).folders)
            plugins[scheme] = plugin
        return plugins

    async def _call(
        self,
        plugin: PluginInfo,
        errands: Sequence[TransferRequest],
        ledger: TransferStats,
        upload: bool,
    ) -> None:
        call = PluginCall(plugin, errands, self._sandbox, upload=upload)
        launch = ProcessSpec(
            plugin.command[0],
            [*plugin.command[1:], *call.arguments()],
            self._environment(plugin),
            self._sandbox,
            self._files.user,
            stdout=call.log,
            stderr=call.log,
        )
        began, most = trio.current_time(), self._config.real("MAX_FILE_TRANSFER_PLUGIN_LIFETIME")
        try:
            await self._files.do(call.prepare, self._plan.job)
            exited = await run_with_timeout(self._host, launch, most)
        except OSError as error:
            raise file_error("write", error.filename or self._sandbox, error) from None
        except CannotStart as error:
            await self._files.do(call.clear)
            raise call.problem(NOT_STARTED, str(error)) from None
        for record in await self._files.do(call.verdict, exited, trio.current_time() - began):
            ledger.record(record)

    def _environment(self, plugin: PluginInfo) -> dict[str, str]:
        prefixes = (re.split(r"_plugin|\.", plugin.name)[0].upper() + "_", *plugin.prefixes)
        try:
            chosen = job_environment(self._plan.job)
        except MinicondorError:
            chosen = {}  # starting the job will report it
        return {
            **plugin_environment(self._host, self._files.user),
            **{name: text for name, text in chosen.items() if name.startswith(prefixes)},
            **self._variables,
            "_CONDOR_CREDS": f"{self._sandbox}/{CREDENTIALS}",
        }


def _calls(plugin: PluginInfo, errands: list[TransferRequest]) -> list[list[TransferRequest]]:
    if plugin.folders is Folders.WHOLE:
        folders = {(each.url, each.path) for each in errands if each.is_folder}
        errands = [each for each in errands if _parent(each) not in folders]
    elif plugin.protocol == 1 or plugin.folders is Folders.FILES_ONLY:
        errands = [each for each in errands if not each.is_folder]
    return [[each] for each in errands] if plugin.protocol == 1 or not errands else [errands]


def _parent(errand: TransferRequest) -> tuple[str, str]:
    base, mark, query = errand.url.partition("?")
    return base.rpartition("/")[0] + mark + query, os.path.dirname(errand.path)
