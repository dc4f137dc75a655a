"""Obeying halts and new limits. `minicondor.dag.control` says how they are asked for."""

import contextlib
import math
import os

from minicondor.classad import ClassAd
from minicondor.dag.control import (
    HALT,
    HALT_REASON,
    MAX_AGE,
    REQUEST,
    REQUEST_DONE,
    THROTTLES,
    Halt,
)
from minicondor.dag.journal import Status
from minicondor.dag.run_state import RunState
from minicondor.errors import MinicondorError

from .debug_log import DebugLog
from .runtime import Runtime
from .schedd_client import ScheddClient
from .status_formats import shown_status

_ATTRIBUTES = [HALT, HALT_REASON, REQUEST, *(each.requested for each in THROTTLES.values())]
_MESSAGES = {
    Halt.NONE: "The DAG is resumed",
    Halt.HALT: "The DAG is halted: no more nodes start, and it ends when none is running",
    Halt.PAUSE: "The DAG is paused: nothing starts until it is resumed",
}


class Controls:
    def __init__(
        self,
        run: RunState,
        halt_file: str,
        schedd: ScheddClient,
        runtime: Runtime,
        debug_log: DebugLog,
    ) -> None:
        self.next_poll = self._stale_at = -math.inf
        self._run = run
        self._configured = run.settings
        self._halt_file = halt_file
        self._schedd = schedd
        self._runtime = runtime
        self._debug_log = debug_log
        self._published: object = None

    def poll(self, *, about_to_act: bool) -> None:
        now, run = self._runtime.now(), self._run
        if not run.halt and now < (self._stale_at if about_to_act else self.next_poll):
            return
        self._stale_at = now + MAX_AGE
        self.next_poll = now + self._runtime.poll_interval
        try:
            ad = self._schedd.own_ad(_ATTRIBUTES)
        except MinicondorError as error:  # as after `mc_rm -forcex`
            self._debug_log.warn(str(error))
            return
        halt = self._halt(ad)
        if halt is not run.halt:
            run.halt, reason = halt, ad.text(HALT_REASON, "")
            self._debug_log.note(f"{_MESSAGES[halt]}{reason and f' ({reason})'}")
        limits, request = self._limits(ad), ad.text(REQUEST, "")
        if (limits, halt, request) != self._published:
            self._published = limits, halt, request
            run.throttle(self._configured._replace(**limits))  # type: ignore[arg-type]
            shown = {each.attribute: limits[each.field] for each in THROTTLES.values()}
            self._debug_log.note(f"Limits: {', '.join(f'{n} = {v}' for n, v in shown.items())}")
            changes = ClassAd({**shown, REQUEST_DONE: request, "DAG_Status": shown_status(run)})
            with contextlib.suppress(MinicondorError):
                self._schedd.edit_own_ad(changes)

    def _halt(self, ad: ClassAd) -> Halt:
        if self._run.status is Status.REMOVED:  # or a paused DAG would never run its FINAL node
            return Halt.NONE
        asked = ad.text(HALT, "").lower()
        if asked not in list(Halt):
            self._debug_log.warn(f'{HALT} must be "halt", "pause" or "", not {asked!r}')
        elif asked:
            return Halt(asked)
        return Halt.HALT if os.path.exists(self._halt_file) else Halt.NONE

    def _limits(self, ad: ClassAd) -> dict[str, int]:
        limits = {}
        for throttle in THROTTLES.values():
            asked = ad.integer(throttle.requested, -1)
            ceiling = self._configured.ceilings.get(throttle.field, 0)
            if asked < 0:
                asked = getattr(self._configured, throttle.field)
            elif ceiling > 0:
                asked = min(asked or ceiling, ceiling)
            limits[throttle.field] = asked
        return limits
