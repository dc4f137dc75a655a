"""One value for each thing that can happen to a job, and its text in the log.

The wording is an interface: HTCondor's own readers, and many scripts, parse it.
"""

import re
import time
from abc import abstractmethod
from typing import ClassVar, Literal

from msgspec import Struct

from minicondor.eventlog.event_types import JobEventType
from minicondor.eventlog.run_report import Exit as Exit
from minicondor.eventlog.run_report import Resource as Resource
from minicondor.eventlog.run_report import Usage as Usage
from minicondor.eventlog.run_report import quoted, resource_table
from minicondor.model.jobs import JobId

Scalar = str | int | float
_BREAKS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]+")


def render(event: "Event", job: JobId, when: float, *, subproc: int = 0) -> str:
    """The event as it stands in a log, with its closing line. A cluster's own proc is -1."""
    if isinstance(event, NodeExecuting | NodeTerminated):
        subproc = event.node
    stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(when))
    # Every detail is indented and no line can break, so no text can pose as another event.
    body = "\n".join([_single_line(line) for line in event.lines()])
    return (
        f"{event.code:03d} ({job.cluster:03d}.{job.proc:03d}.{subproc:03d}) {stamp} {body}\n...\n"
    )


def _single_line(line: str) -> str:
    return _BREAKS.sub(" ", line)


def _assignment(name: str, value: Scalar) -> str:
    return f"{name} = {quoted(value) if isinstance(value, str) else str(value).lower()}"


def _note_lines(dag_node: str, notes: str, log_notes: str = "") -> list[str]:
    """Readers know the user's notes only by their place on the second line."""
    first = f"DAG Node: {dag_node}" if dag_node else log_notes
    return [f"    {first}", f"    {notes}"] if notes else [f"    {first}"] * bool(first)


def _reason_lines(reason: str) -> list[str]:
    return [f"\t{reason}"] if reason else []


class Event(Struct, frozen=True):
    code: ClassVar[int]

    @abstractmethod
    def lines(self) -> list[str]:
        """The rest of the header line, then the indented details."""


class Submitted(Event, frozen=True):
    code = 0
    address: str  # the schedd's, as <127.0.0.1:9618>
    dag_node: str = ""
    notes: str = ""  # submit_event_user_notes
    log_notes: str = ""  # submit_event_notes

    def lines(self) -> list[str]:
        notes = _note_lines(self.dag_node, self.notes, self.log_notes)
        return [f"Job submitted from host: {self.address}", *notes]


class Executing(Event, frozen=True):
    code = 1
    address: str
    slot_name: str = ""
    properties: dict[str, Scalar] = {}  # CondorScratchDir, Cpus, Disk, GPUs, Memory

    def lines(self) -> list[str]:
        lines = [f"Job executing on host: {self.address}"]
        if self.slot_name:
            lines.append(f"\tSlotName: {self.slot_name}")
        return lines + [f"\t{_assignment(*item)}" for item in sorted(self.properties.items())]


class NodeExecuting(Event, frozen=True):
    code = 14
    node: int
    address: str
    slot_name: str = ""
    properties: dict[str, Scalar] = {}

    def lines(self) -> list[str]:
        details = Executing(self.address, self.slot_name, self.properties).lines()[1:]
        return [f"Node {self.node} executing on host: {self.address}", *details]


class NodeTerminated(Event, frozen=True):
    code = 15
    node: int
    exit: Exit
    run: Usage = Usage()

    def lines(self) -> list[str]:
        return [
            f"Node {self.node} terminated.",
            *self.exit.lines(),
            *self.run.cpu_lines("Run"),
            *self.run.cpu_lines("Total"),
            *self.run.byte_lines("Run", "Node"),
            *self.run.byte_lines("Total", "Node"),
        ]


class Evicted(Event, frozen=True):
    """The run was stopped from outside."""

    code = 4
    run: Usage = Usage()
    resources: tuple[Resource, ...] = ()
    reason: str = ""
    reason_code: int = 0
    subcode: int = 0

    def lines(self) -> list[str]:
        codes = f" Code {self.reason_code:d} Subcode {self.subcode:d}" if self.reason_code else ""
        return [
            f"Job was evicted.{codes}",
            "\t(0) CPU times",
            *self.run.cpu_lines("Run"),
            *self.run.byte_lines("Run"),
            *_reason_lines(self.reason and f"Reason: {self.reason}"),
            *resource_table(self.resources),
        ]


class Requeued(Event, frozen=True):
    """The job exited, and its policy sent it back to the queue."""

    code = 4
    exit: Exit
    reason: str = ""
    run: Usage = Usage()

    def lines(self) -> list[str]:
        return [
            "Job was evicted.",
            "\t(0) Job terminated and was requeued",
            *self.run.cpu_lines("Run"),
            *self.run.byte_lines("Run"),
            *self.exit.lines(),
            *_reason_lines(self.reason),
        ]


class Terminated(Event, frozen=True):
    code = 5
    exit: Exit
    run: Usage = Usage()
    total: Usage = Usage()
    resources: tuple[Resource, ...] = ()
    exited_at: float | None = None  # on the execute host; adds the "own accord" line

    def lines(self) -> list[str]:
        lines = [
            "Job terminated.",
            *self.exit.lines(),
            *self.run.cpu_lines("Run"),
            *self.total.cpu_lines("Total"),
            *self.run.byte_lines("Run"),
            *self.total.byte_lines("Total"),
            *resource_table(self.resources),
        ]
        if self.exited_at is not None:
            at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.exited_at))
            how = f"{'signal' if self.exit.by_signal else 'exit-code'} {self.exit.number}"
            lines += ["", f"\tJob terminated of its own accord at {at} with {how}."]
        return lines


class ImageSize(Event, frozen=True):
    code = 6
    image_kb: int
    memory_mb: int
    resident_kb: int

    def lines(self) -> list[str]:
        return [
            f"Image size of job updated: {self.image_kb}",
            f"\t{self.memory_mb}  -  MemoryUsage of job (MB)",
            f"\t{self.resident_kb}  -  ResidentSetSize of job (KB)",
        ]


class GridResourceUp(Event, frozen=True):
    code = 25
    resource: str

    def lines(self) -> list[str]:
        return ["Grid Resource Back Up", f"    GridResource: {self.resource}"]


class GridResourceDown(Event, frozen=True):
    code = 26
    resource: str

    def lines(self) -> list[str]:
        return ["Detected Down Grid Resource", f"    GridResource: {self.resource}"]


class GridSubmitted(Event, frozen=True):
    code = 27
    resource: str
    grid_job_id: str

    def lines(self) -> list[str]:
        details = f"    GridResource: {self.resource}", f"    GridJobId: {self.grid_job_id}"
        return ["Job submitted to grid resource", *details]


class Generic(Event, frozen=True):
    """The job's own words, from `condor_chirp ulog`."""

    code = 8
    text: str

    def lines(self) -> list[str]:
        # HTCondor's reader takes three dots for the end of the event even here.
        return ["...." if _single_line(self.text).strip() == "..." else self.text]


class Aborted(Event, frozen=True):
    code = 9
    reason: str = ""

    def lines(self) -> list[str]:
        return ["Job was aborted.", *_reason_lines(self.reason)]


class Suspended(Event, frozen=True):
    code = 10
    processes: int

    def lines(self) -> list[str]:
        return ["Job was suspended.", f"\tNumber of processes actually suspended: {self.processes}"]


class Unsuspended(Event, frozen=True):
    code = 11

    def lines(self) -> list[str]:
        return ["Job was unsuspended."]


class Held(Event, frozen=True):
    code = 12
    reason: str
    hold_code: int
    subcode: int = 0

    def lines(self) -> list[str]:
        return [
            "Job was held.",
            f"\t{self.reason or 'Reason unspecified'}",
            f"\tCode {self.hold_code:d} Subcode {self.subcode:d}",
        ]


class Released(Event, frozen=True):
    code = 13
    reason: str = ""

    def lines(self) -> list[str]:
        return ["Job was released.", *_reason_lines(self.reason)]


class RemoteError(Event, frozen=True):
    code = 21
    slot_name: str
    message: str
    hold_code: int = 0
    subcode: int = 0
    daemon: str = "starter"
    critical: bool = True

    def lines(self) -> list[str]:
        kind = "Error" if self.critical else "Warning"
        lines = [f"{kind} from {self.daemon} on {self.slot_name}:", f"\t{self.message}"]
        if self.hold_code:
            lines.append(f"\tCode {self.hold_code:d} Subcode {self.subcode:d}")
        return lines


class Disconnected(Event, frozen=True):
    code = 22
    reason: str
    slot_name: str
    startd_address: str

    def lines(self) -> list[str]:
        return [
            "Job disconnected, attempting to reconnect",
            f"    {self.reason or 'Reason unspecified'}",
            f"    Trying to reconnect to {self.slot_name} {self.startd_address}",
        ]


class Reconnected(Event, frozen=True):
    code = 23
    slot_name: str
    startd_address: str
    starter_address: str

    def lines(self) -> list[str]:
        return [
            f"Job reconnected to {self.slot_name}",
            f"    startd address: {self.startd_address}",
            f"    starter address: {self.starter_address}",
        ]


class ReconnectFailed(Event, frozen=True):
    code = 24
    reason: str
    slot_name: str

    def lines(self) -> list[str]:
        return [
            "Job reconnection failed",
            f"    {self.reason or 'Reason unspecified'}",
            f"    Can not reconnect to {self.slot_name}, rescheduling job",
        ]


class AdInformation(Event, frozen=True):
    """The attributes that `job_ad_information_attrs` names, as the event before left them."""

    code = 28
    trigger: int
    attributes: dict[str, Scalar]

    def lines(self) -> list[str]:
        name = f"ULOG_{JobEventType(self.trigger).name}"
        trigger: dict[str, Scalar] = {
            "TriggerEventTypeName": name,
            "TriggerEventTypeNumber": self.trigger,
        }
        details = (_assignment(*item) for item in (self.attributes | trigger).items())
        return ["Job ad information event triggered.", *details]


class AttributeChanged(Event, frozen=True):
    code = 33
    name: str
    old: str | None  # both values as ClassAd text
    new: str

    def lines(self) -> list[str]:
        if self.old is None:
            return [f"Setting job attribute {self.name} to {self.new}"]
        return [f"Changing job attribute {self.name} from {self.old} to {self.new}"]


class ClusterSubmitted(Event, frozen=True):
    code = 35
    address: str
    dag_node: str = ""
    notes: str = ""

    def lines(self) -> list[str]:
        head = f"Cluster submitted from host: {self.address}"
        return [head, *_note_lines(self.dag_node, self.notes)]


class ClusterRemoved(Event, frozen=True):
    code = 36
    jobs: int
    items: int
    complete: bool = True

    def lines(self) -> list[str]:
        state = "Complete" if self.complete else "Incomplete"
        return [
            "Cluster removed",
            f"\tMaterialized {self.jobs} jobs from {self.items} items.\t{state}",
        ]


class FileTransfer(Event, frozen=True):
    code = 40
    stage: Literal["Started", "Finished"]
    files: Literal["input", "output"]
    address: str = ""  # the receiver's; HTCondor gives it when inputs start
    detail: str = ""

    def lines(self) -> list[str]:
        detail = f"Transferring to host: {self.address}" if self.address else self.detail
        return [f"{self.stage} transferring {self.files} files", *_reason_lines(detail)]


class DataflowSkipped(Event, frozen=True):
    code = 46
    reason: str = ""

    def lines(self) -> list[str]:
        return ["Dataflow job was skipped.", *_reason_lines(self.reason)]
