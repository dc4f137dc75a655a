"""Where a schedd keeps a job's files in the spool: inputs, outputs, log and checkpoints."""

import os
import shutil
from pathlib import Path

from minicondor.files.fsync import sync
from minicondor.model.jobs import JobId


def owners_folder(spool: Path) -> Path:
    """It holds a folder for each owner, whose content only that owner touches."""
    return spool / "jobs.1"  # the number is the version of this layout


class JobSpool:
    def __init__(self, spool: Path, owner: str, job: JobId) -> None:
        self.path = f"{owners_folder(spool)}/{owner}/{job}"
        self.inputs = f"{self.path}/inputs"
        self.outputs = f"{self.path}/outputs"
        self.log = f"{self.path}/log"
        self.job_ad = f"{self.path}/job.ad"  # while a departed job's checkpoints await deletion
        self.next_checkpoint = f"{self.path}/checkpoint.next"
        self._checkpoint = f"{self.path}/checkpoint"
        self._last_checkpoint = f"{self.path}/checkpoint.last"

    def checkpoint(self) -> str | None:
        """The latest whole one, wherever `commit_checkpoint` may have been cut short."""
        return next(filter(os.path.isdir, (self._checkpoint, self._last_checkpoint)), None)

    def begin_checkpoint(self) -> None:
        shutil.rmtree(self.next_checkpoint, ignore_errors=True)
        os.makedirs(self.next_checkpoint)

    def commit_checkpoint(self) -> None:
        if os.path.isdir(self._checkpoint):
            shutil.rmtree(self._last_checkpoint, ignore_errors=True)
            os.rename(self._checkpoint, self._last_checkpoint)
        os.rename(self.next_checkpoint, self._checkpoint)
        sync(self.path)
        sync(os.path.dirname(self.path))
        shutil.rmtree(self._last_checkpoint, ignore_errors=True)
