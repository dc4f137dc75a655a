"""What `minicondor report` and `minicondor rerun` ask of a schedd."""

from typing import ClassVar

import msgspec

from minicondor.model.jobs import JobId, JobStatus
from minicondor.security.levels import Level
from minicondor.wire.message import Done, Message, Request


class Failure(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Why a job did not succeed. Failures that are equal are reported as one group."""

    status: JobStatus
    exit_code: int | None = None
    signal: int | None = None
    hold_code: int | None = None
    hold_subcode: int | None = None


class JobDetail(msgspec.Struct, array_like=True, gc=False):
    owner: str
    variables: str
    values: str
    stderr: str
    reason: str
    """For a hold or a removal."""
    node: str


class JobResult(msgspec.Struct, array_like=True, gc=False):
    """A few facts of a job, since 100,000 whole ads take too long to send."""

    id: JobId
    original: JobId
    """The job that this one reruns, or else itself."""
    status: JobStatus
    dag: int | None
    """The cluster of the DAGMan that submitted it."""
    is_dagman: bool
    seconds: float | None
    allowed_seconds: float | None
    memory_mb: int | None
    requested_mb: int | None
    failure: Failure | None = None
    detail: JobDetail | None = None
    """Only for a job that failed."""


class Results(Message):
    """The next jobs of the answer to QueryResults. Of a job that comes twice, the later counts."""

    jobs: list[JobResult]


class QueryResults(Request[Done]):
    """How the jobs of a cluster, a batch or a log stand, in the queue and in the history.

    A cluster brings its reruns and, if it is a DAGMan's, its nodes. With no field, it is the
    client's latest submission.
    """

    level: ClassVar = Level.READ
    cluster: int | None = None
    batch: str | None = None
    log: str | None = None


class QuerySubmitted(Request[Done]):
    """These jobs' ads without what their runs added, as Ads messages."""

    level: ClassVar = Level.READ
    jobs: list[JobId]
