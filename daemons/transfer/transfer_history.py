"""FILE_TRANSFER_STATS_LOG: an ad for each file that a plugin moved, or failed to."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from minicondor.classad import ClassAd
from minicondor.model.jobs import id_of

from .plugin_call import redact_urls

MAX_SIZE = 5_000_000
"""Bytes, after which the file becomes NAME.old."""


def append_results(path: Path, job: ClassAd, results: Sequence[ClassAd]) -> None:
    """It blocks. A log that cannot be written is no reason to fail a transfer."""
    cluster, proc = id_of(job)
    records = []
    for result in results:
        ad = result.copy()
        ad.update({name: redact_urls(text) for name in result if (text := result.text(name))})
        ad.update(JobClusterId=cluster, JobProcId=proc, JobOwner=job.text("Owner", ""))
        records.append(f"***\n{ad.printOld()}")
    with contextlib.suppress(OSError):
        if path.exists() and path.stat().st_size > MAX_SIZE:
            path.replace(f"{path}.old")
        with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
            file.write("".join(records).encode(errors="surrogateescape"))
