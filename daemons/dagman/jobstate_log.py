"""JOBSTATE_LOG: a line for each thing that happens to a node, for workflow systems to read."""

import time

from minicondor.classad import ClassAd
from minicondor.dag.graph import Node
from minicondor.dag.journal import Record, State, Step
from minicondor.eventlog.event_types import JobEventType
from minicondor.eventlog.job_status import return_of_event
from minicondor.eventlog.reader import JobEvent

from .debug_log import LogFile


class JobstateLog:
    def __init__(self, path: str, cluster: int) -> None:
        self.file = LogFile(path)
        self.file.flush()
        # Each attempt at a node has a number, which goes on from those of earlier runs.
        self._attempts: dict[str, int] = {}
        with open(path, "rb") as earlier:
            endings = (line.rpartition(b" ")[2].strip() for line in earlier)
            self._last = max((int(each) for each in endings if each.isdigit()), default=0)
        self._tags: dict[str, str] = {}
        self.internal(f"DAGMAN_STARTED {cluster}.0")

    def internal(self, text: str) -> None:
        self._write(f"INTERNAL *** {text} ***")

    def learn_tag(self, node: Node, job: ClassAd) -> None:
        attribute = job.text("job_tag_name", "pegasus_site").removeprefix("+")
        if tag := "".join(job.text(attribute, "").split()):
            self._tags[node.name] = tag

    def event(self, node: Node, event: JobEvent) -> None:
        self._note(node.name, event.type.name, f"{event.cluster}.{event.proc}")
        if event.type is JobEventType.JOB_TERMINATED:
            code = return_of_event(event)
            self._note(node.name, "JOB_FAILURE" if code else "JOB_SUCCESS", str(code))

    def change(self, old: Record, new: Record) -> None:
        name, retried = new.name, new.retry > old.retry
        job = f"{old.cluster}.{old.jobs - 1}" if old.jobs else "-"
        if old.state is State.PRERUN and new.state is not State.NOT_READY:
            succeeded = new.pre_return == 0 or new.state is State.DONE
            self._note(name, "PRE_SCRIPT_SUCCESS" if succeeded else "PRE_SCRIPT_FAILURE", "-")
        elif old.state is State.POSTRUN and new.state is not State.NOT_READY:
            self._note(name, "POST_SCRIPT_TERMINATED", job)
            succeeded = new.state is State.DONE
            self._note(name, "POST_SCRIPT_SUCCESS" if succeeded else "POST_SCRIPT_FAILURE", job)
        if new.failed_step is Step.SUBMIT and old.failed_step is not Step.SUBMIT:
            self._note(name, "SUBMIT_FAILURE", "-")
        if retried:
            self._attempts.pop(name, None)
        if new.state is State.PRERUN:
            self._note(name, "PRE_SCRIPT_STARTED", "-")
        elif new.state is State.POSTRUN:
            self._note(name, "POST_SCRIPT_STARTED", job)

    def finish(self, exit_code: int) -> None:
        self.internal(f"DAGMAN_FINISHED {exit_code}")

    def _note(self, name: str, what: str, about: str) -> None:
        if name not in self._attempts:
            self._attempts[name] = self._last = self._last + 1
        self._write(f"{name} {what} {about} {self._tags.get(name, '-')} - {self._attempts[name]}")

    def _write(self, text: str) -> None:
        self.file.add(f"{int(time.time())} {text}\n")
