"""mc_history's sources other than a schedd: files of ads, and job event logs."""

import re
from pathlib import Path

from minicondor.classad import ClassAd
from minicondor.model.epochs import EPOCH_FILES
from minicondor.model.jobs import ENDED_STATUSES
from minicondor.tools.cli import Arguments


def files_named(args: Arguments) -> list[Path]:
    """The oldest comes first."""
    if "directory" in args:
        from minicondor.config import load_config

        folder = args.value("search") or load_config().path("JOB_EPOCH_HISTORY_DIR")
        found = [path for path in Path(folder).iterdir() if path.match(EPOCH_FILES)]
        return sorted(found, key=lambda path: path.stat().st_mtime)
    if (name := args.value("search")) is None:
        return [Path("/dev/stdin" if each == "-" else each) for each in args.values("file")]
    newest = Path(name)
    pattern = re.compile(re.escape(newest.name) + r"\.\d{8}T\d{6}")
    rotated = sorted(path for path in newest.parent.iterdir() if pattern.fullmatch(path.name))
    return [*rotated, newest] if newest.exists() or not rotated else rotated


def ended_in_logs(paths: list[str]) -> list[ClassAd]:
    from minicondor.tools.jobs.logged_jobs import logged_jobs

    return [job.ad for job in logged_jobs(paths) if job.ad.get("JobStatus") in ENDED_STATUSES]
