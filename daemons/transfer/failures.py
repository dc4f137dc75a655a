"""From a problem with a file to the hold that it earns."""

from enum import Enum

from minicondor.files.problems import FileProblem
from minicondor.model.jobs import HoldCode
from minicondor.wire.runs import Failed

_LONGEST_REASON = 1500


class Direction(Enum):
    INPUT = "Input"
    OUTPUT = "Output"

    def failure(self, where: str, problem: FileProblem) -> Failed:
        inward = self is Direction.INPUT
        code = HoldCode.TRANSFER_INPUT_ERROR if inward else HoldCode.TRANSFER_OUTPUT_ERROR
        reason = f"Transfer {self.value.lower()} files failure at {where}: {problem}"
        return Failed(code, problem.subcode, " ".join(reason.splitlines())[:_LONGEST_REASON])


class TransferFailed(Exception):
    def __init__(self, ending: Failed) -> None:
        super().__init__(ending.reason)
        self.ending = ending
