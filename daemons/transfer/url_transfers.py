"""Moving one run's URLs, each with the plugin for its scheme."""

import copy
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
from minicondor.model.jobs import TransferSubcode
from minicondor.model.url_schemes import how_to_add

from ..host.interface import Host
from ..host.process_families import CannotStart, ProcessSpec, run_with_timeout
from .plugin_call import PluginCall, TransferRequest, redact_urls
from .plugins import PLUGIN_KNOBS, Folders, PluginInfo, plugin_environment, pool_plugins, query
from .proxy_variables import proxy_variables
from .transfer_history import append_results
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
        self.warnings: list[str] = []

    def with_variables(self, more: Mapping[str, str]) -> "UrlTransfers":
        other = copy.copy(self)
        other._variables, other.warnings = {**self._variables, **more}, []
        return other

    async def move(
        self, requests: Sequence[TransferRequest], stats: TransferStats, *, upload: bool
    ) -> None:
        """A plugin that fails does not stop the next. The first failure is raised at the end."""
        plugins = await self._plugins(requests)
        by_plugin: dict[str, tuple[PluginInfo, list[TransferRequest]]] = {}
        problems: list[TransferError] = []
        for request in sorted(requests, key=lambda request: request.scheme):
            if plugin := plugins.get(request.scheme):
                by_plugin.setdefault(plugin.command[-1], (plugin, []))[1].append(request)
            elif not problems:
                known = ", ".join(sorted(plugins)) or "none"
                text = f"no plugin handles {redact_urls(request.url)}; this host has {known}"
                text += how_to_add(request.scheme)
                problems.append(TransferError(TransferSubcode.PLUGIN_NOT_FOUND, text))
        for plugin, group in by_plugin.values():
            try:
                for part in _calls(plugin, group):
                    await self._call(plugin, part, stats, upload)
            except TransferError as problem:
                problems.append(problem)
        if problems:
            raise problems[0]

    async def _plugins(self, requests: Sequence[TransferRequest]) -> dict[str, PluginInfo]:
        host, user, job_plugins = self._host, self._files.user, self._plan.plugins
        if not self._config.boolean("ENABLE_URL_TRANSFERS"):
            raise TransferError(errno.EPERM, "this host runs no plugins (ENABLE_URL_TRANSFERS)")
        plugins = {}
        if any(request.scheme not in job_plugins for request in requests):
            plugins = await pool_plugins(host, self._config, user, self._sandbox)
        for scheme, item in job_plugins.items():
            plugin = await self._files.do(PluginInfo.at, path := f"{self._sandbox}/{item.name}")
            # A job's plugin need not answer -classad, so it is asked only when that matters.
            if any(request.is_folder and request.scheme == scheme for request in requests):
                answers = (await query(host, path, user, self._sandbox)).values()
                plugin = plugin._replace(folders=next(iter(answers), plugin).folders)
            plugins[scheme] = plugin
        return plugins

    async def _call(
        self,
        plugin: PluginInfo,
        requests: Sequence[TransferRequest],
        stats: TransferStats,
        upload: bool,
    ) -> None:
        call = PluginCall(plugin, requests, self._sandbox, upload=upload)
        spec = ProcessSpec(
            plugin.command[0],
            [*plugin.command[1:], *call.arguments()],
            self._environment(plugin),
            self._sandbox,
            self._files.user,
            stdout=call.log,
            stderr=call.log,
        )
        began, timeout = trio.current_time(), self._config.real("MAX_FILE_TRANSFER_PLUGIN_LIFETIME")
        try:
            await self._files.do(call.prepare, self._plan.job)
            exited = await run_with_timeout(self._host.families, spec, timeout, plugin.stop_time)
        except OSError as error:
            raise file_error("write", error.filename or self._sandbox, error) from None
        except CannotStart as error:
            await self._files.do(call.clear)
            raise call.problem(TransferSubcode.PLUGIN_EXEC_FAILED, str(error)) from None
        seconds = trio.current_time() - began
        try:
            for record in await self._files.do(call.check_results, exited, seconds):
                stats.record(record)
        finally:
            stats.record_call(call.invocation(exited, seconds), call.results)
            if self._config.get("FILE_TRANSFER_STATS_LOG"):
                log, job = self._config.path("FILE_TRANSFER_STATS_LOG"), self._plan.job
                await self._host.disk.run_blocking(lambda: append_results(log, job, call.results))
        self.warnings += filter(None, [call.warning])

    def _environment(self, plugin: PluginInfo) -> dict[str, str]:
        prefixes = (re.split(r"_plugin|\.", plugin.name)[0].upper() + "_", *plugin.prefixes)
        try:
            chosen = job_environment(self._plan.job)
        except MinicondorError:
            chosen = {}  # starting the job will report it
        return {
            **plugin_environment(self._host, self._files.user),
            **{knob: text for knob in PLUGIN_KNOBS if (text := self._config.get(knob))},
            **{name: text for name, text in chosen.items() if name.startswith(prefixes)},
            **proxy_variables(self._config, chosen),
            **self._variables,
            "_CONDOR_CREDS": f"{self._sandbox}/{CREDENTIALS}",
        }


def _calls(plugin: PluginInfo, requests: list[TransferRequest]) -> list[list[TransferRequest]]:
    if plugin.folders is Folders.WHOLE:
        folders = {(each.url, each.path) for each in requests if each.is_folder}
        requests = [each for each in requests if _parent(each) not in folders]
    elif plugin.protocol == 1 or plugin.folders is Folders.FILES_ONLY:
        requests = [each for each in requests if not each.is_folder]
    return [[each] for each in requests] if plugin.protocol == 1 or not requests else [requests]


def _parent(request: TransferRequest) -> tuple[str, str]:
    base, mark, query = request.url.partition("?")
    return base.rpartition("/")[0] + mark + query, os.path.dirname(request.path)
