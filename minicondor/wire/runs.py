"""One run of a job. The schedd and the starter exchange these through the shadow."""

from enum import IntEnum, StrEnum
from typing import ClassVar, NamedTuple

from msgspec import field

from minicondor.classad import ClassAd
from minicondor.model.jobs import PROTECTED, JobId
from minicondor.security.capabilities import Capability
from minicondor.security.levels import Level
from minicondor.wire.frames import MAX_PAYLOAD
from minicondor.wire.message import Message, Request

PROTECTED_FROM_RUNS = PROTECTED | {
    name.lower()
    for name in (
        *("UserLog", "SUBMIT_UserLog", "DAGManNodesLog", "Iwd", "Cmd", "In", "Out", "Err"),
        *("TransferExecutable", "TransferIn", "TransferOut", "TransferErr", "TransferPlugins"),
        *("TransferInput", "TransferOutput", "TransferOutputRemaps", "OutputDestination"),
        *("PreserveRelativePaths", "StageInFinish", "WantIOProxy", "PublicInputFiles"),
        *("OutputDirectory", "FailureFiles", "JarFiles", "x509userproxy"),
        *("ManifestDesired", "ManifestDir", "CheckpointDestination"),
        *("EC2AccessKeyId", "EC2SecretAccessKey", "EC2SessionToken"),
        *("OAuthServicesNeeded", "OAuthPermissionsNeeded", "ScitokensFile"),
        *("AccountingGroup", "AcctGroup", "AcctGroupUser"),
    )
}
"""What a run cannot change. Its host is trusted with the job, not with the owner's other files."""
SCRATCH_REFERENCE = "$$(CondorScratchDir)"
MAX_AD_SIZE = MAX_PAYLOAD // 2
"""Bytes of a job's ad as JSON, so that every message that carries it fits in a frame."""
NEXT_RUN_WINDOW = 0.5
"""Seconds within which a run that was sent ahead may begin. The starter counts from when it sent
its last report and the schedd from when that came, so the starter's window closes first."""


class RunId(NamedTuple):
    job: JobId
    number: int

    def __str__(self) -> str:
        return f"{self.job} run {self.number}"


class Stop(IntEnum):
    NO = 0
    SOFT = 1  # the job's kill signal, then SIGKILL after its vacate time
    HARD = 2


class Orders(Message):
    """Schedd to starter: what to do with a run. Each message replaces the last."""

    stop: Stop = Stop.NO
    signal: str | None = None
    suspend: bool = False
    ad: ClassAd | None = None
    """The job's ad, if it has been edited."""
    finish: bool = False
    """Node 0 of the parallel job has exited: end this node, and send its outputs."""


class Milestone(StrEnum):
    INPUT_STARTED = "input started"
    INPUT_FINISHED = "input finished"
    EXECUTING = "executing"
    UPDATE = "update"
    SUSPENDED = "suspended"
    CONTINUED = "continued"
    REMARK = "remark"
    OUTPUT_STARTED = "output started"
    OUTPUT_FINISHED = "output finished"
    CHECKPOINT_STARTED = "checkpoint started"
    CHECKPOINT_SAVED = "checkpoint saved"
    WARNING = "warning"
    SKIPPED = "skipped"


class Note(Message):
    """Something that happened in a run, and the job attributes that it changes."""

    number: int
    """Notes count from 1 in each run, so that one sent twice is recorded once."""
    milestone: Milestone
    time: float
    attributes: ClassAd | None = None
    text: str = ""


class Progress(Message):
    """The latest notes of a run."""

    run: RunId
    notes: list[Note]


class Exited(Message, tag=True):
    """The job ended by itself, and its outputs are in place."""

    code: int | None = None
    signal: int | None = None
    core_dumped: bool = False

    @property
    def shell_status(self) -> int:
        return 128 + self.signal if self.signal else self.code or 0


class Evicted(Message, tag=True):
    """The run was stopped, or never began, through no fault of the job's."""

    reason: str
    code: int = 0
    """A VacateCode or HoldCode, if the starter knows the cause. The job's log then names it."""
    subcode: int = 0


class Failed(Message, tag=True):
    """The run failed in a way that would repeat, so the job goes on hold."""

    code: int
    subcode: int
    reason: str
    exited: Exited | None = None
    """How the job ended, if it is only its outputs that failed."""


Ending = Exited | Evicted | Failed


class RunEnded(Message):
    """How a run ended. None of its processes is left.

    The starter keeps this report until the next RunJob or ReleaseClaim, which the schedd sends only
    when the report is on its disk.
    """

    run: RunId
    ending: Ending
    attributes: ClassAd
    notes: list[Note] = field(default_factory=list)
    claim_is_spent: bool = False
    next_began: bool = False
    """The run that was sent ahead has begun. If it has not, it never will."""
    takes_next: bool = False
    """The following RunJob may have a `next`."""


class NextRun(Message):
    """A run that is sent ahead, to begin as soon as the current one has ended."""

    run: RunId
    ad: ClassAd
    """Only the job's own attributes."""
    cluster: ClassAd | None = None
    """The others, unless they are the same as for the last NextRun on this session."""


class WithdrawNext(Message):
    """Schedd to starter: do not begin the run that was sent ahead."""


class NextWithdrawn(Message):
    """Starter to schedd: the run that was sent ahead has not begun, and never will."""


class RunJob(Request[RunEnded]):
    """Run this job or, if the run is known, carry on reporting it from note `seen` + 1.

    Orders flow to the starter and Progress flows back until the run ends.
    """

    level: ClassVar = Level.CLAIM
    run: RunId
    ad: ClassAd
    """Empty if the run was sent ahead on this session."""
    orders: Orders
    seen: int = 0
    next: NextRun | None = None
    withdraws_next: bool = False
    """As WithdrawNext, for a run that was sent ahead on an earlier session."""


class NodesReady(Message):
    """Every node may start. `key` is a secret by which they know each other."""

    key: Capability


class AwaitNodes(Request[NodesReady]):
    """Starter to schedd, through the shadow: this node of a parallel job is ready to start."""

    level: ClassVar = Level.CLAIM
    run: RunId
