"""Downloading a job's `public_input_files`, and checking that they are what the shadow said."""

from minicondor.files.errors import TransferError
from minicondor.files.public import Copy, accept_download
from minicondor.wire.public_files import PublicFile

from ..transfer.plugin_call import TransferRequest
from ..transfer.transfer_stats import TransferStats
from ..transfer.url_transfers import UrlTransfers
from ..transfer.user_files import UserFiles

FEW_TRIES = {"HTTP_TRIES": "4"}
"""The shadow can send the same files, so a proxy that is down is not worth a long wait."""


async def download_public(
    wanted: list[PublicFile],
    sandbox: str,
    files: UserFiles,
    urls: UrlTransfers,
    stats: TransferStats,
) -> tuple[list[str], list[str]]:
    """Gives the names of those that arrived whole, and a warning for each of the others."""
    requests = [TransferRequest(each.url, f"{sandbox}/{each.name}") for each in wanted]
    why = "the download had the wrong SHA-256"
    try:
        await urls.move(requests, stats, upload=False)
    except TransferError as problem:
        why = str(problem)
    arrived, warnings = [], []
    for each, request in zip(wanted, requests, strict=True):
        if await files.do(accept_download, request.path, Copy(each.sha256, each.mode)):
            arrived.append(each.name)
        else:
            warnings.append(f"{each.name} travels as an ordinary input: {why}")
    return arrived, warnings
