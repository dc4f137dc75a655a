"""How a running DAG is halted or throttled: by attributes of DAGMan's own job.

The schedd checks who may set them, and keeps them through any restart. DAGMan reads them before it
starts anything, unless it has just done so, and every few seconds.
"""

from enum import StrEnum
from typing import NamedTuple

HALT = "DAG_Halt"
HALT_REASON = "DAG_HaltReason"
REQUEST, REQUEST_DONE = "DAG_Request", "DAG_RequestDone"
"""DAGMan copies the first to the second once it has acted on what was set with it."""
MAX_AGE = 0.1
"""Seconds for which DAGMan acts on what it has read. It saves a quick chain a request a node."""


class Halt(StrEnum):
    NONE = ""
    HALT = "halt"
    """No PRE script or job starts. When nothing runs any more, the DAG ends with a rescue file."""
    PAUSE = "pause"
    """Nothing starts, and the DAG waits."""


class Throttle(NamedTuple):
    field: str
    """Its name in `Settings`."""
    knob: str
    suffix: str

    @property
    def attribute(self) -> str:
        """Where DAGMan shows the limit in force."""
        return f"DAGMan_{self.suffix}"

    @property
    def requested(self) -> str:
        return f"DAGMan_Requested{self.suffix}"


THROTTLES = {
    "max_nodes": Throttle("max_jobs", "DAGMAN_MAX_JOBS_SUBMITTED", "MaxJobs"),
    "max_idle": Throttle("max_idle", "DAGMAN_MAX_JOBS_IDLE", "MaxIdle"),
    "max_pre": Throttle("max_pre", "DAGMAN_MAX_PRE_SCRIPTS", "MaxPreScripts"),
    "max_post": Throttle("max_post", "DAGMAN_MAX_POST_SCRIPTS", "MaxPostScripts"),
    "max_hold": Throttle("max_hold", "DAGMAN_MAX_HOLD_SCRIPTS", "MaxHoldScripts"),
    "max_submits": Throttle(
        "max_submits", "DAGMAN_MAX_SUBMITS_PER_INTERVAL", "MaxSubmitsPerInterval"
    ),
}
"""By the keywords of `htcondor2.DAGMan.throttle`."""
