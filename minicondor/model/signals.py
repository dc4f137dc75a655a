"""Signals as job ads name them."""

import signal


def signal_number(name: str) -> int | None:
    """Read `SIGTERM`, `term` or `15`."""
    if name.isdecimal():
        return int(name) if 0 < int(name) < signal.NSIG else None
    return signal.Signals.__members__.get("SIG" + name.upper().removeprefix("SIG"))
