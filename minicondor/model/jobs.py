"""Job ids, and the numbers that HTCondor gives to statuses, universes and hold reasons."""

from collections.abc import Mapping
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from minicondor.classad import ClassAd

PROTECTED = frozenset(
    name.lower()
    for name in (
        *("ClusterId", "ProcId", "GlobalJobId", "MyType", "Owner", "User", "QDate"),
        *("JobStatus", "JobUniverse", "NumShadowStarts", "TotalSubmitProcs", "GridAttempt"),
    )
)
"""Attributes that neither an edit nor a running job may change."""


class JobId(NamedTuple):
    cluster: int
    proc: int

    def __str__(self) -> str:
        return f"{self.cluster}.{self.proc}"

    @classmethod
    def parse(cls, text: str) -> "JobId":
        """Read `CLUSTER.PROC`; anything else is a ValueError."""
        cluster, _, proc = text.partition(".")
        if not (cluster.isdecimal() and proc.isdecimal()):
            raise ValueError(f"{text!r} is not a job id such as 12.0")
        return cls(int(cluster), int(proc))


def id_of(job: "ClassAd") -> JobId:
    return JobId(job.integer("ClusterId", 0), job.integer("ProcId", 0))


class JobStatus(IntEnum):
    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    TRANSFERRING_OUTPUT = 6
    SUSPENDED = 7


ENDED_STATUSES = JobStatus.COMPLETED, JobStatus.REMOVED


def summary_counts(prefix: str, by_status: Mapping[int, int]) -> dict[str, int]:
    """The attributes of the ad that sums up a query of the queue."""
    counts = {status.name.title(): by_status.get(status, 0) for status in JobStatus}
    counts["Running"] += counts.pop("Transferring_Output")
    return {prefix + name: n for name, n in {"Jobs": sum(by_status.values()), **counts}.items()}


class Universe(IntEnum):
    VANILLA = 5
    SCHEDULER = 7
    GRID = 9
    JAVA = 10
    PARALLEL = 11
    LOCAL = 12


SLOT_UNIVERSES = Universe.VANILLA, Universe.JAVA, Universe.PARALLEL
"""Those whose jobs are matched to slots."""


class SubmitMethod(IntEnum):
    """`JobSubmitMethod`. Portals choose their own, from 100 on."""

    TOOL = 0
    DAGMAN = 1
    PYTHON = 2


class HoldCode(IntEnum):
    UNSPECIFIED = 0
    USER_REQUEST = 1
    JOB_POLICY = 3
    CORRUPTED_CREDENTIAL = 4
    JOB_POLICY_UNDEFINED = 5
    FAILED_TO_CREATE_PROCESS = 6
    UNABLE_TO_OPEN_OUTPUT = 7
    UNABLE_TO_OPEN_INPUT = 8
    TRANSFER_OUTPUT_ERROR = 12
    TRANSFER_INPUT_ERROR = 13
    IWD_ERROR = 14
    SUBMITTED_ON_HOLD = 15
    SPOOLING_INPUT = 16
    HOOK_PREPARE_JOB_FAILURE = 19
    MISSED_DEFERRED_EXECUTION_TIME = 20
    STARTD_HELD_JOB = 21
    UNABLE_TO_INIT_USER_LOG = 22
    FAILED_TO_ACCESS_USER_ACCOUNT = 23
    INVALID_CRON_SETTINGS = 25
    SYSTEM_POLICY = 26
    MAX_TRANSFER_INPUT_SIZE_EXCEEDED = 32
    MAX_TRANSFER_OUTPUT_SIZE_EXCEEDED = 33
    JOB_OUT_OF_RESOURCES = 34
    INVALID_DOCKER_IMAGE = 35
    FAILED_TO_CHECKPOINT = 36
    PRE_SCRIPT_FAILED = 43
    POST_SCRIPT_FAILED = 44
    JOB_DURATION_EXCEEDED = 46
    JOB_EXECUTE_EXCEEDED = 47
    HOOK_SHADOW_PREPARE_JOB_FAILURE = 48


MEMORY_EXCEEDED, DISK_EXCEEDED = 102, 104
"""Subcodes for a job that went over a limit."""


class TransferSubcode(IntEnum):
    """Subcodes for a plugin that gave no answer about a file."""

    PLUGIN_NOT_FOUND = -1001
    PLUGIN_EXEC_FAILED = -1003
    PLUGIN_NO_RESULT = -1004


class VacateCode(IntEnum):
    """Why a job went back to idle. A hold code may stand in, for a failure that is tried again."""

    JOB_POLICY_VACATE = 1000
    SYSTEM_POLICY_VACATE = 1001
    USER_VACATE_JOB = 1004
    JOB_SHOULD_REQUEUE = 1005
    RECONNECT_FAILED = 1008
    CLAIM_DEACTIVATED = 1009
    SCHEDD_VACATE = 1022
    SUCCESSFUL_CHECKPOINT = 1025
