"""The names of DAGMan's own files."""

import contextlib
import os
from typing import Self

from minicondor.dag.options import Options


class DagFiles:
    """They lie beside the DAG file, or the first of several, unless a folder is named."""

    def __init__(self, dag: str, state_dir: str = "", outfile_dir: str = "", *, many: bool = False):
        name = os.path.basename(dag)
        stem = os.path.join(state_dir, name) if state_dir else dag
        self.submit = f"{stem}.condor.sub"
        self.out = f"{os.path.join(outfile_dir, name) if outfile_dir else stem}.dagman.out"
        self.own_log = f"{stem}.dagman.log"
        self.stdout = f"{stem}.lib.out"
        self.stderr = f"{stem}.lib.err"
        self.nodes_log = f"{stem}.nodes.log"
        self.journal = f"{stem}.journal"
        self.metrics = f"{stem}.metrics"
        self.halt = f"{stem}.halt"
        self.lock = f"{stem}.lock"
        self.rescue_stem = f"{stem}{'_multi' if many else ''}.rescue"

    @classmethod
    def of(cls, options: Options, folder: str = "") -> Self:
        dag, state, out = (
            name and os.path.join(folder, name)
            for name in (options.dag[0], options.state_dir, options.outfile_dir)
        )
        files = cls(dag, state, out, many=len(options.dag) > 1)
        if options.lockfile:
            files.lock = os.path.join(folder, options.lockfile)
        return files

    def rescue(self, number: int) -> str:
        return f"{self.rescue_stem}{number:03d}"

    def rescue_numbers(self) -> list[int]:
        folder, stem = os.path.split(self.rescue_stem)
        names = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
        endings = (name.removeprefix(stem) for name in names if name.startswith(stem))
        return sorted(int(ending) for ending in endings if ending.isdecimal() and len(ending) > 2)


def save_file_path(name: str, folder: str) -> str:
    return os.path.join(folder, "" if "/" in name else "save_files", name)


def remove_if_present(*paths: str) -> None:
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
