"""What a pilot is told. It holds a token, so it travels in the pilot's script, not as arguments."""

import msgspec

FORMAT = 1


class Allocation(msgspec.Struct):
    cpus: int
    memory: int
    """MiB."""
    disk: int
    """MiB."""
    gpus: int
    seconds: int


class Order(msgspec.Struct):
    token: str
    collector: str
    allocation: Allocation
    idle: int
    settings: dict[str, str]
    format: int = FORMAT

    def script(self, command: str) -> str:
        order = msgspec.json.encode(self).decode()
        return f"#!/bin/bash\n{command} pilot <<'END'\n{order}\nEND\n"
