"""`skip_if_dataflow`: whether a job's outputs are newer than its inputs, as `make` would ask."""

import os
from collections.abc import Iterator

from minicondor.files.errors import TransferError
from minicondor.files.plan import TransferItem, TransferPlan
from minicondor.files.walk import walk


def is_up_to_date(plan: TransferPlan) -> bool:
    """False if there is any doubt. Inputs that are URLs do not count. It blocks."""
    targets = [plan.target(item.name) for item in plan.outputs or () if item.name]
    if plan.spooled or not targets or len(targets) != len(plan.outputs or ()):
        return False
    inputs = [item.source for item in plan.inputs if item != plan.proxy]
    if not plan.executable:
        inputs.append(plan.job.text("Cmd", ""))
    try:
        newest_input = max(_times(inputs, plan.home), default=0)
        return min(_times([target.path for target in targets], plan.home)) > newest_input
    except (OSError, ValueError, TransferError):
        return False


def _times(paths: list[str], start: str) -> Iterator[int]:
    for entry in walk((TransferItem(path, "top") for path in paths if path), start):
        if isinstance(entry, TransferError):
            raise entry
        yield os.stat(entry.path).st_mtime_ns
