"""Job ids, and the numbers that HTCondor gives to statuses, universes and hold reasons."""

from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from minicondor.classad import ClassAd

PROTECTED = frozenset(
    name.lower()
    for name in (
        *("ClusterId", "ProcId", "GlobalJobId", "MyType", "Owner", "User", "QDate"),
        *("JobStatus", "JobUniverse", "NumShadowStarts", "TotalSubmitProcs"),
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


class Universe(IntEnum):
    VANILLA = 5
    SCHEDULER = 7
    LOCAL = 12


class HoldCode(IntEnum):
    UNSPECIFIED = 0
    USER_REQUEST = 1
    JOB_POLICY = 3
    JOB_POLICY_UNDEFINED = 5
    FAILED_TO_CREATE_PROCESS = 6
    UNABLE_TO_OPEN_OUTPUT = 7
    UNABLE_TO_OPEN_INPUT = 8
    TRANSFER_OUTPUT_ERROR = 12
    TRANSFER_INPUT_ERROR = 13
    IWD_ERROR = 14
    SUBMITTED_ON_HOLD = 15
    SPOOLING_INPUT = 16
    MISSED_DEFERRED_EXECUTION_TIME = 20
    STARTD_HELD_JOB = 21
    UNABLE_TO_INIT_USER_LOG = 22
    FAILED_TO_ACCESS_USER_ACCOUNT = 23
    SYSTEM_POLICY = 26
    MAX_TRANSFER_INPUT_SIZE_EXCEEDED = 32
    MAX_TRANSFER_OUTPUT_SIZE_EXCEEDED = 33
    JOB_OUT_OF_RESOURCES = 34
    INVALID_DOCKER_IMAGE = 35
    FAILED_TO_CHECKPOINT = 36
    JOB_DURATION_EXCEEDED = 46
    JOB_EXECUTE_EXCEEDED = 47
