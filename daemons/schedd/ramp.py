"""How quickly a group of alike jobs takes up the slots that were found for it.

Making a claim costs as much as running a dozen trivial jobs, and a few claims already keep a schedd
busy with those. So claims come in waves, each as large as the claims whose jobs have turned out to
take a while. The slots stay promised meanwhile: this changes when a job starts, but not where.
"""

import math

from .claim import Claim

FIRST_WAVE = 4
A_WHILE = 0.1
PATIENCE = 1.0
"""One more claim is made this often, even if the last are slow to start."""
TRIVIAL_PATIENCE = 5.0
"""The same while the jobs are trivial, so that no slot stays promised for ever."""


class Ramp:
    def __init__(self) -> None:
        self._claims: list[Claim] = []
        self._asking = 0
        self._last_wave = -math.inf

    def admit(self, wanted: int, now: float) -> int:
        """How many claims may be asked for now. Tell `answered` what came of each."""
        self._claims = [claim for claim in self._claims if not claim.lease.cancel_called]
        settled = sum(now - claim.busy_since > A_WHILE for claim in self._claims)
        patience = PATIENCE
        if any(now - claim.last_trivial_run < PATIENCE for claim in self._claims):
            settled = 0  # the others only look slow, because this host is busy
            patience = TRIVIAL_PATIENCE
        unsettled = self._asking + len(self._claims) - settled
        is_overdue = now - self._last_wave > patience
        if admitted := min(wanted, max(FIRST_WAVE + settled - unsettled, int(is_overdue))):
            self._asking += admitted
            self._last_wave = now
        return admitted

    def answered(self, claim: Claim | None) -> None:
        self._asking -= 1
        if claim:
            self._claims.append(claim)
