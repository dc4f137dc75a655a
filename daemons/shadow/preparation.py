"""What happens on the submit host before a run: its hook, and the test of `skip_if_dataflow`."""

import os
import shutil
import tempfile

import trio

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.files.dataflow import is_up_to_date
from minicondor.files.plan import TransferPlan
from minicondor.model.environment import split_either_environment
from minicondor.model.jobs import HoldCode
from minicondor.wire.files import RunPrepared
from minicondor.wire.runs import Exited

from ..host.interface import Host
from ..transfer.hooks import SHADOW_HOOKS, HookRunner, configured_hooks
from ..transfer.plugins import plugin_environment
from ..transfer.user_files import CLEANUP_TIMEOUT, UserFiles


async def prepare_run(host: Host, config: Config, files: UserFiles, job: ClassAd) -> RunPrepared:
    """The hook's changes are made to `job` too."""
    prepared = RunPrepared(ClassAd())
    for name, program in configured_hooks(config, job, "SHADOW", SHADOW_HOOKS).items():
        environment = plugin_environment(host, files.user)
        environment |= split_either_environment(config.text("SCHEDD_ENVIRONMENT"))
        top = await files.do(tempfile.mkdtemp)
        try:
            await files.do(os.mkdir, folder := f"{top}/hook")
            runner = HookRunner(host, config, files, folder, environment)
            result = await runner.run(name, program, job)
        finally:
            with trio.move_on_after(CLEANUP_TIMEOUT, shield=True):
                await files.do(shutil.rmtree, top, True)
        ending = result.ending(HoldCode.HOOK_SHADOW_PREPARE_JOB_FAILURE)
        prepared = RunPrepared(result.changes, ending, result.message)
        job.update(result.changes)
    if prepared.ending or not job.boolean("SkipIfDataflow"):
        return prepared
    if await files.do(is_up_to_date, TransferPlan(job)):
        success = Exited(job.integer("JobSuccessExitCode", 0))
        return RunPrepared(prepared.changes, success, "Its outputs are newer than its inputs")
    return prepared
