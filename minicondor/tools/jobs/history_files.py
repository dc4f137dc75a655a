"""mc_history's sources other than a schedd: files of ads, and job event logs."""

import re
from collections.abc import Iterator
from pathlib import Path

from minicondor.classad import ClassAd, ClassAdException, parseAds
from minicondor.errors import MinicondorError
from minicondor.model.epochs import EPOCH_FILES
from minicondor.model.jobs import JobStatus
from minicondor.tools.cli import Arguments

_BANNER = re.compile(r"(?m)^\*\*\*[ \t]*(?:(\w+)\b(?![ \t]*=))?.*\n?")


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


def records(path: Path, types: set[str]) -> Iterator[ClassAd]:
    """A line of stars ends each ad of a history file, and may name its type."""
    text = path.read_text(encoding="utf-8", errors="surrogateescape")
    if text.startswith("{\n["):  # -long:new makes a list of its ads
        text = re.sub(r"(?m)^[{,}]$", "", text)
    parts, line = _BANNER.split(text), 1
    for body, kind in zip(parts[::2], [*parts[1::2], None], strict=True):
        try:
            if not kind or {kind.upper(), "ALL"} & types:
                yield from parseAds(body)
        except ClassAdException as error:
            raise MinicondorError(f"{path}, counting from line {line}: {error}") from None
        line += body.count("\n") + 1


def ended_in_logs(paths: list[str]) -> list[ClassAd]:
    from minicondor.tools.jobs.logged_jobs import logged_jobs

    ended = JobStatus.COMPLETED, JobStatus.REMOVED
    return [job.ad for job in logged_jobs(paths) if job.ad.get("JobStatus") in ended]
