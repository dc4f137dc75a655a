"""Publishing a job's `public_input_files`. What cannot be published is sent as usual."""

import os
from pathlib import Path

import trio

from minicondor.files.plan import TransferPlan
from minicondor.files.public import Copy, NotPublished, publish
from minicondor.wire.message import Refused
from minicondor.wire.public_files import MakePublicFolder, PublicFile, PublishedInputs

from ..rpc.session import Session
from ..transfer.user_files import UserFiles

LOCK_POLL_INTERVAL = 0.2


async def publish_inputs(files: UserFiles, schedd: Session, plan: TransferPlan) -> PublishedInputs:
    try:
        folder = await schedd.call(MakePublicFolder(plan.job.text("Owner", "")))
    except Refused as refusal:
        return PublishedInputs([], [f"The public inputs travel as ordinary ones: {refusal}"])
    published = PublishedInputs([], [])
    for source, name in plan.public_inputs:
        try:
            copy = await _publish(files, os.path.join(plan.home, source), Path(folder.path))
        except (NotPublished, OSError, ValueError) as error:
            published.warnings.append(f"{source} travels as an ordinary input: {error}")
        else:
            published.files.append(PublicFile(name, f"{folder.url}/{copy.sha256}", *copy))
    return published


async def _publish(files: UserFiles, path: str, folder: Path) -> Copy:
    while True:
        try:
            return await files.do(publish, path, folder)
        except BlockingIOError:  # waiting in `flock` would take a thread, and ignore a cancel
            await trio.sleep(LOCK_POLL_INTERVAL)
