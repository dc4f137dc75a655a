"""`skip_if_dataflow`: whether a job's outputs are newer than its inputs, as `make` would ask."""

import os
from collections.abc import Iterator

from minicondor.files.errors import TransferError
from minicondor.files.plan import TransferItem, TransferPlan
from minicondor.files.walk import walk


def is_up_to_date(plan: TransferPlan) -> bool:
    """False if there is any doubt. Inputs that are URLs do not count. It blocks."""
    if plan.spooled or not plan.outputs or not all(item.name for item in plan.outputs):
        return False
    outputs = [_place_of(item, plan) for item in plan.outputs]
    inputs = [item.source for item in plan.inputs if item != plan.proxy]
    if not plan.executable:
        inputs.append(plan.job.text("Cmd", ""))
    try:
        newest_input = max(_times(inputs, plan.home), default=0)
        return min(_times(outputs, plan.home)) > newest_input
    except (OSError, ValueError, TransferError):
        return False


def _place_of(output: TransferItem, plan: TransferPlan) -> str:
    """Where it was sent to, or else where a job on this file system wrote it."""
    target = plan.target(output.name)
    return target.path if target.url or os.path.lexists(target.path) else output.source


def _times(paths: list[str], start: str) -> Iterator[int]:
    for entry in walk((TransferItem(path, "top") for path in paths if path), start):
        if isinstance(entry, TransferError):
            raise entry
        yield os.stat(entry.path).st_mtime_ns
