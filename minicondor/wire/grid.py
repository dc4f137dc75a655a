"""What a grid manager and the job router ask of the schedd that spawned them."""

from typing import ClassVar

from minicondor.classad import ClassAd
from minicondor.model.jobs import JobId
from minicondor.security.levels import Level
from minicondor.wire.message import Done, Message, Request
from minicondor.wire.runs import Ending


class GridAttempt(Message):
    """One attempt to run a job at a grid resource. The field names are a stored format."""

    name: str
    """Committed before the resource hears of the job, which is found there by this name."""
    changes: ClassAd
    """What differs from the job's ad: GridResource and Iwd as they were, and a route's edits."""
    reservation: str = ""
    remote_id: str = ""
    is_stopping: bool = False
    ending: Ending | None = None
    """Once this is committed, the job may be removed from the resource."""


class GridJob(Message):
    """A job's ad and its attempt, as they are on the schedd's disk."""

    job: JobId
    ad: ClassAd
    attempt: GridAttempt


class WatchGridJobs(Request[Done]):
    """Send a GridJob for each attempt of the grid manager's owner, and again when it must stop."""

    level: ClassVar = Level.SUPERVISION


class GridReserved(Message, tag=True):
    """The resource has given out an id under which the job can be submitted only once."""

    reservation: str


class GridSubmitted(Message, tag=True):
    """The resource has the job."""

    remote_id: str


class GridStatus(Message, tag=True):
    """The job runs at the resource, or waits there."""

    is_running: bool


class GridAvailability(Message, tag=True):
    """Why the resource cannot be reached; with no reason, it is back."""

    why_down: str = ""


class GridEnded(Message, tag=True):
    """How the job ended. Its outputs are in place."""

    ending: Ending
    usage: ClassAd | None = None


class GridCleared(Message, tag=True):
    """Nothing of the attempt is left at the resource, so the schedd acts on its ending."""


GridUpdate = GridReserved | GridSubmitted | GridStatus | GridAvailability | GridEnded | GridCleared


class UpdateGridJob(Request[Done]):
    """Record a step of an attempt. The answer comes after the commit, and a repeat does no harm."""

    level: ClassVar = Level.SUPERVISION
    job: JobId
    name: str
    update: GridUpdate


class ListRoutableJobs(Request[Done]):
    """List the jobs that are routed now, and then those that wait for a slot, as Ads messages."""

    level: ClassVar = Level.SUPERVISION


class Routed(Message):
    """False if the job had stopped waiting for a slot."""

    is_routed: bool


class RouteJob(Request[Routed]):
    """Take a job out of matchmaking, and begin an attempt with the route's changes to its ad."""

    level: ClassVar = Level.SUPERVISION
    job: JobId
    route: str
    changes: ClassAd
