"""How quickly an autocluster claims the slots that were matched with it.

Making a claim costs as much as running several trivial jobs, and a few claims already keep a schedd
busy with those. So claims come in batches, each as large as the number of claims whose jobs have
turned out not to be trivial. The matches are kept meanwhile: this changes when a job starts, but
not where.
"""

import math

from .claim_driver import ClaimDriver

FIRST_BATCH = 4
TRIVIAL_RUN_TIME = 0.1
MAX_BATCH_INTERVAL = 1.0
"""One more claim is made this often, even if the last are slow to start."""
MAX_TRIVIAL_BATCH_INTERVAL = 5.0
"""The same while the jobs are trivial, so that no match is kept for ever."""
CLAIMS_SEEN_EACH_SECOND = 5000


class ClaimPacing:
    def __init__(self) -> None:
        self._claims: list[ClaimDriver] = []
        self._requests = 0
        self._last_batch = -math.inf

    @property
    def pause(self) -> float:
        """Seconds between calls of `admit`, which looks at every claim."""
        return TRIVIAL_RUN_TIME / 2 + len(self._claims) / CLAIMS_SEEN_EACH_SECOND

    def admit(self, wanted: int, now: float) -> int:
        """How many claims may be asked for now. Tell `answered` what came of each."""
        self._claims = [claim for claim in self._claims if not claim.has_ended]
        busy = sum(now - claim.busy_since > TRIVIAL_RUN_TIME for claim in self._claims)
        interval = MAX_BATCH_INTERVAL
        if any(now - claim.last_trivial_run < MAX_BATCH_INTERVAL for claim in self._claims):
            busy = 0  # the others only look slow, because this host is loaded
            interval = MAX_TRIVIAL_BATCH_INTERVAL
        unknown = self._requests + len(self._claims) - busy
        is_overdue = now - self._last_batch > interval
        if admitted := min(wanted, max(FIRST_BATCH + busy - unknown, int(is_overdue))):
            self._requests += admitted
            self._last_batch = now
        return admitted

    def answered(self, claim: ClaimDriver | None) -> None:
        self._requests -= 1
        if claim:
            self._claims.append(claim)
