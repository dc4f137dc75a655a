"""The hold code and reason for a failed file transfer."""

import signal
from enum import Enum

from minicondor.files.errors import TransferError
from minicondor.model.jobs import HoldCode
from minicondor.wire.files import Transferred
from minicondor.wire.runs import Exited, Failed

_MAX_REASON_LENGTH = 1500


class TooLarge(TransferError):
    """The files are over a limit that the job or the pool has set."""


class Direction(Enum):
    INPUT = "Input"
    OUTPUT = "Output"
    CHECKPOINT = "Checkpoint"

    def failure(self, where: str, problem: TransferError) -> Failed:
        usual, too_large = _CODES[self]
        code = too_large if isinstance(problem, TooLarge) else usual
        reason = f"Transfer {self.value.lower()} files failure at {where}: {problem}"
        return Failed(code, problem.subcode, " ".join(reason.splitlines())[:_MAX_REASON_LENGTH])


_CODES = {
    Direction.INPUT: (HoldCode.TRANSFER_INPUT_ERROR, HoldCode.MAX_TRANSFER_INPUT_SIZE_EXCEEDED),
    Direction.OUTPUT: (HoldCode.TRANSFER_OUTPUT_ERROR, HoldCode.MAX_TRANSFER_OUTPUT_SIZE_EXCEEDED),
    Direction.CHECKPOINT: (HoldCode.FAILED_TO_CHECKPOINT,) * 2,
}


class TransferFailed(Exception):
    def __init__(self, ending: Failed) -> None:
        super().__init__(ending.reason)
        self.ending = ending


def after_exit(failure: Failed, exited: Exited) -> Failed:
    """A job that failed is the likely cause of its missing output, so the reason tells of that."""
    reason = failure.reason
    if exited.signal:
        name = signal.strsignal(exited.signal)
        reason += f" (the job was killed by signal {exited.signal}: {name})"
    elif exited.code:
        reason += f" (the job exited with code {exited.code})"
    return Failed(failure.code, failure.subcode, reason, exited)


def raise_if_failed(reply: Transferred) -> None:
    if reply.failure:
        raise TransferFailed(reply.failure)
