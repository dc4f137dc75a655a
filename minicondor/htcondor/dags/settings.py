"""Options of a DAG or a node that have several parts. Each is one command of the DAG file."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(eq=False)
class Script:
    """With `retry`, one that exits with `retry_status` runs again after `retry_delay` seconds."""

    executable: str | Path
    arguments: Iterable[object] | None = None
    retry: bool = False
    retry_status: int = 1
    retry_delay: int = 0

    def __post_init__(self) -> None:
        self.arguments = [str(word) for word in self.arguments or ()]


@dataclass
class DAGAbortCondition:
    node_exit_value: int
    dag_return_value: int | None = None


@dataclass
class DotConfig:
    path: Path
    update: bool = False
    overwrite: bool = True
    include_file: Path | None = None


@dataclass
class NodeStatusFile:
    path: Path
    update_time: int | None = None
    always_update: bool | None = False
