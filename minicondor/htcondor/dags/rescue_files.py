"""Marking as done, in a DAG that was built again, what an earlier run finished."""

import glob
import os
import re
from collections import defaultdict
from pathlib import Path

from minicondor.htcondor.dags.exceptions import NoRescueFileFound
from minicondor.htcondor.dags.graph import DAG
from minicondor.htcondor.dags.node_names import NodeNameFormatter, SimpleFormatter
from minicondor.htcondor.dags.writer import DEFAULT_DAG_FILE_NAME


def rescue(
    dag: DAG, rescue_file: str | os.PathLike[str], formatter: NodeNameFormatter | None = None
) -> None:
    """Replaces `done` on every node."""
    text = Path(rescue_file).read_text("utf-8", "surrogateescape")
    done: dict[str, dict[int, bool]] = defaultdict(dict)
    for name in re.findall(r"(?m)^DONE\s+(\S+)", text):
        layer, index = (formatter or SimpleFormatter()).parse(name)
        done[layer][index] = True
    for node in dag.nodes:
        node.done = done[node.name]


def find_rescue_file(
    dag_dir: str | os.PathLike[str], dag_file_name: str = DEFAULT_DAG_FILE_NAME
) -> Path:
    """The one with the highest number."""
    if found := list(Path(dag_dir).glob(f"{glob.escape(dag_file_name)}.rescue[0-9][0-9][0-9]")):
        return max(found)
    raise NoRescueFileFound(f"{dag_dir} has no rescue file of {dag_file_name}")
