"""Text copies of the history of runs, for JOB_EPOCH_HISTORY and JOB_EPOCH_HISTORY_DIR."""

import os
import time
from pathlib import Path

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.epochs import epoch_ad, epoch_file_name, history_record

from ...host.interface import Host
from ..state.effects import RecordRun


class EpochFiles:
    """The database is the truth. A copy that cannot be written is logged and left out."""

    def __init__(self, host: Host, config: Config) -> None:
        self._host = host
        self._file, self._folder = (
            config.path(knob) if config.get(knob) else None
            for knob in ("JOB_EPOCH_HISTORY", "JOB_EPOCH_HISTORY_DIR")
        )
        self._max_size = config.integer("MAX_EPOCH_HISTORY_LOG")
        self._rotations = config.integer("MAX_EPOCH_HISTORY_ROTATIONS")

    def write(self, run: RecordRun) -> None:
        if not (self._file or self._folder):
            return
        ad = epoch_ad(run.job.ad, self._host.now())
        try:
            if self._file and _append(self._file, ad) > self._max_size > 0:
                self._rotate(self._file)
            if self._folder:
                _append(self._folder / epoch_file_name(run.job.id), ad)
        except OSError as error:
            self._host.log.info(f"cannot write the run of job {run.job.id} as text: {error}")

    def _rotate(self, path: Path) -> None:
        stamp = time.strftime("%Y%m%dT%H%M%S", time.localtime(self._host.now()))
        if not (rotated := Path(f"{path}.{stamp}")).exists():
            path.rename(rotated)
        older = sorted(path.parent.glob(f"{path.name}.????????T??????"), reverse=True)
        for each in older[max(1, self._rotations) :]:
            each.unlink()


def _append(path: Path, ad: ClassAd) -> int:
    """Gives the new size. An ad may hold a user's secrets, so others cannot read a new file."""
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
    with open(os.open(path, flags, 0o640), "ab") as file:
        file.write(history_record(ad).encode(errors="surrogateescape"))
        return file.tell()
