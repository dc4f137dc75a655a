"""A pilot's configuration. It holds a token, so it is sent in the script, not as arguments."""

import msgspec

FORMAT = 1
# A batch system may signal only the script, and takes the job to be over when the script ends.
# The command may be several, so it gets a process group, to which the signal is passed on.
# `early` keeps a signal that comes before the script knows that group.
_SCRIPT = """#!/bin/bash
early=
trap 'early=1' TERM INT HUP
set -m
(trap exit TERM INT HUP
{command} pilot <<'END'
{config}
END
) &
set +m
trap 'kill -TERM -- -$!' TERM INT HUP
[ -z "$early" ] || kill -TERM -- -$!
while wait $!; status=$?; kill -0 $! 2>/dev/null; do :; done
exit $status
"""


class Allocation(msgspec.Struct):
    cpus: int
    memory: int
    """MiB."""
    disk: int
    """MiB."""
    gpus: int
    seconds: int


class PilotConfig(msgspec.Struct):
    token: str
    collector: str
    allocation: Allocation | None
    """None on a machine of an annex, which is offered whole until the token expires."""
    idle: int
    settings: dict[str, str]
    format: int = FORMAT

    def script(self, command: str) -> str:
        return _SCRIPT.format(command=command, config=msgspec.json.encode(self).decode())
