"""Saving a run's checkpoints, and whether its job is then started again."""

import functools

from minicondor.config import Config
from minicondor.model.jobs import HoldCode, VacateCode
from minicondor.wire.runs import Evicted, Failed, Milestone

from ..host.interface import Host
from .run_control import RunControl
from .run_reporter import RunReporter
from .sandbox import Sandbox

QUICK = 1.0
"""Seconds. A job that runs for less between two checkpoints has hardly done any work."""
_RESCHEDULED = (
    "Rescheduling self-checkpoint job after checkpoint upload because reactivating the claim "
    "would have failed."
)
"""As HTCondor words it in the job's log, which scripts read."""


class Checkpoints:
    def __init__(
        self,
        host: Host,
        config: Config,
        sandbox: Sandbox,
        control: RunControl,
        reporter: RunReporter,
    ) -> None:
        self._host = host
        self._config = config
        self._sandbox = sandbox
        self._control = control
        self._reporter = reporter
        self._quick_in_a_row = 0

    async def save(self, seconds_run: int, *, evicted: bool) -> None:
        control, sandbox = self._control, self._sandbox
        if control.is_removed():
            return
        if sandbox.transfers:
            self._reporter.update(Milestone.CHECKPOINT_STARTED)
        work = functools.partial(sandbox.save_checkpoint, evicted=evicted)
        if await control.save(work, use_vacate_time=True):
            changes = {
                "CheckpointNumber": control.ad.integer("CheckpointNumber", -1) + 1,
                "CheckpointInSpool": sandbox.transfers,
                "ActivationExecutionDuration": seconds_run,
            }
            where = "at its destination" if sandbox.plan.checkpoint_destination else "in the spool"
            self._reporter.update(Milestone.CHECKPOINT_SAVED, changes, where * sandbox.transfers)

    def why_not_restart(self, seconds_run: int) -> Evicted | Failed | None:
        """For a job that has exited with its checkpoint code, and whose checkpoint is saved."""
        control, limit = self._control, self._config.integer("MAX_QUICK_CHECKPOINTS")
        if control.stop():
            return None
        self._quick_in_a_row = self._quick_in_a_row + 1 if seconds_run < QUICK else 0
        if 0 < limit <= self._quick_in_a_row:
            reason = (
                f"The job does nothing but checkpoint: it exited with its checkpoint_exit_code, "
                f"{self._sandbox.plan.checkpoint_code}, within a second, {limit} times in a row "
                "(MAX_QUICK_CHECKPOINTS). Does it also use that code for an error?"
            )
            return Failed(HoldCode.FAILED_TO_CHECKPOINT, 0, reason)
        expiry = control.ad.real("ClaimWorklifeExpiration")
        is_spent = control.slot_orders.retire or (expiry is not None and self._host.now() >= expiry)
        has_slot = self._sandbox.transfers
        if is_spent and has_slot and self._config.boolean("CHECK_REACTIVATE_AFTER_CHECKPOINT"):
            control.is_claim_spent = True
            return Evicted(_RESCHEDULED, VacateCode.SUCCESSFUL_CHECKPOINT)
        return None
