"""The debug log of a client: a line for each request that it sends, with no field's value."""

import sys
import time
from typing import TextIO

from minicondor.errors import MinicondorError


class DebugLog:
    """Not `logging`, whose import would slow the start of every tool."""

    to_stderr = False
    file: TextIO | None = None

    def write(self, text: str) -> None:
        if self.to_stderr or self.file:
            line = f"{time.strftime('%m/%d/%y %H:%M:%S')} {text}\n"
            if self.to_stderr:
                sys.stderr.write(line)
            if self.file:
                self.file.write(line)


debug_log = DebugLog()


def enable_debug(flags: str | None = None) -> None:
    """Write the log to standard error. It has one level, whatever the flags."""
    debug_log.to_stderr = True


def disable_debug() -> None:
    debug_log.to_stderr = False


def enable_log() -> None:
    """Write the log to the file that TOOL_LOG names, or the knob of another subsystem."""
    from minicondor.htcondor.knobs import param

    if not (path := param.get(knob := f"{param.subsystem}_LOG")):
        raise MinicondorError(f"{knob} names no file for the log; set htcondor.param[{knob!r}]")
    debug_log.file = open(path, "a", buffering=1)  # noqa: SIM115
