"""An attempt's folder, which Slurm's nodes share: its script, its sandbox, and how it ended.

Slurm soon forgets a job that has ended, so the script leaves its own record. All of this blocks.
"""

import contextlib
import json
import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from minicondor.classad import ClassAd
from minicondor.files.destinations import folder_destinations, output_destinations
from minicondor.files.fsync import sync
from minicondor.files.pack import pack
from minicondor.files.plan import TransferItem, TransferPlan
from minicondor.files.unpack import AtomicUnpacker, Destinations
from minicondor.files.walk import walk
from minicondor.model.arguments import job_arguments
from minicondor.model.environment import job_environment
from minicondor.model.grid import ORIGIN_VARIABLE
from minicondor.model.jobs import Universe, id_of

from ..execute.scratch import remove_tree

_SCRIPT = """#!/bin/sh
cd {folder} || exit 1
# Even if it were submitted twice, only one copy would get past this.
mkdir started || exit 0
echo "$SLURM_JOB_ID" >id
# The shell says here that the program could not start, or that a signal ended it.
exec 2>shell
(
    cd {directory} || exit 1
    [ -f {program} ] && [ -x {program} ] || {{ echo cannot execute {program} >&2; exit 1; }}
    exec env -- {environment} /bin/sh -c 'exec "$0" "$@"' {command} <{stdin} >{stdout} 2>{stderr}
)
echo $? >status.new && mv status.new status
"""


class SlurmFolder:
    def __init__(self, job: ClassAd, name: str) -> None:
        self._job, self._name = job, name
        self._plan = plan = TransferPlan(job)
        self.path = Path(plan.home, f".{name}")
        self.script, self._sandbox = self.path / "script", self.path / "sandbox"
        names_files = any(
            job.text(f"Transfer{what}") for what in ("Input", "Output", "OutputRemaps")
        )
        self._transfers = plan.transfers_to(job) or (
            names_files and job.integer("JobUniverse") == Universe.GRID
        )

    def prepare(self, defaults: dict[str, str]) -> None:
        """The script comes last, so a folder without one has not been submitted."""
        self.remove()
        self.path.mkdir(mode=0o700)
        self._sandbox.mkdir()
        plan = self._plan
        if self._transfers:
            self._copy(plan.inputs, plan.home, folder_destinations(str(self._sandbox)))
            if plan.executable:
                (self._sandbox / plan.executable.name).chmod(0o755)
        (self.path / "inputs").write_text(json.dumps(self._stamps()))
        (draft := self.path / "script.new").write_bytes(os.fsencode(self._text(defaults)))
        draft.rename(self.script)
        sync(str(self.path))
        sync(plan.home)

    def read(self, name: str) -> str:
        """Listing the folder first makes an NFS client notice new files."""
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if name in os.listdir(self.path):
                return (self.path / name).read_text(errors="replace").strip()
        return ""

    def deliver(self, *, only_streams: bool) -> None:
        if not self._transfers:
            return
        plan = self._plan
        items = [TransferItem(n, n) for n in plan.streams if (self._sandbox / n).exists()]
        if not only_streams:
            items += self._new_files() if plan.outputs is None else plan.outputs
        self._copy(items, str(self._sandbox), output_destinations(plan))

    def remove(self) -> None:
        remove_tree(str(self.path))

    def _new_files(self) -> list[TransferItem]:
        before = json.loads(self.read("inputs"))
        changed = (name for name, stamp in self._stamps().items() if before.get(name) != stamp)
        return [TransferItem(name, name) for name in changed if name not in self._plan.streams]

    def _stamps(self) -> dict[str, list[int]]:
        files = (path for path in sorted(self._sandbox.iterdir()) if path.is_file())
        return {path.name: [path.stat().st_mtime_ns, path.stat().st_size] for path in files}

    def _copy(self, items: Iterable[TransferItem], source: str, to: Destinations) -> None:
        unpacker = AtomicUnpacker(to, self._name)
        try:
            for batch, data in pack(walk(list(items), source)):
                unpacker.write(batch, data)
        finally:
            unpacker.abandon()

    def _text(self, defaults: dict[str, str]) -> str:
        job, plan, sandbox = self._job, self._plan, str(self._sandbox)

        def path_of(attribute: str, name_in_sandbox: str | None) -> str:
            if self._transfers and name_in_sandbox:
                return os.path.join(sandbox, name_in_sandbox)
            return os.path.join(plan.home, job.text(attribute) or os.devnull)

        program = path_of("Cmd", plan.executable.name if plan.executable else None)
        stdin = path_of("In", plan.stdin.name if plan.stdin else None)
        stdout, stderr = path_of("Out", plan.stdout), path_of("Err", plan.stderr)
        directory = sandbox if self._transfers else plan.home
        directory = os.path.join(directory, job.text("RemoteIwd", ""))
        environment = defaults | job_environment(job) | {"_CONDOR_SCRATCH_DIR": sandbox}
        environment[ORIGIN_VARIABLE] = str(id_of(job))
        return _SCRIPT.format(
            folder=shlex.quote(str(self.path)),
            directory=shlex.quote(directory),
            program=shlex.quote(program),
            environment=shlex.join(f"{name}={value}" for name, value in environment.items()),
            command=shlex.join([program, *job_arguments(job)]),
            stdin=shlex.quote(stdin),
            stdout=shlex.quote(stdout),
            stderr="&1" if stderr == stdout else shlex.quote(stderr),
        )
