"""Jobs that need the submitter's Python environment, which no file transfer takes along."""

import os
import re
import sys

from minicondor.submit.job import Attributes, Job

_INTERPRETER = re.compile(r"(.+)/bin/(?:python|pypy)[\d.]*t?")
_FOUND_BY_PATH = re.compile(rb"#! */usr/bin/env +(?:-S +)?(python[\d.]*)\s")
_IMPORT = re.compile(rb"^(?:import|from) +(\w+)", re.MULTILINE)
_MAX_SCRIPT_BYTES = 1 << 16


def environment_of(job: Job, executable: str) -> Attributes:
    """A copy of a venv's or conda's Python loses its packages, so the starter prefers this one."""
    top = _INTERPRETER.fullmatch(executable)
    if not top or job.has_image():
        return {}
    if job.files.size(f"{top[1]}/pyvenv.cfg") is None and not job.files.is_folder(
        f"{top[1]}/conda-meta"
    ):
        return {}
    return {"PythonEnvironment": top[1]}


def check_script(job: Job, path: str, *, has_path: bool) -> None:
    """Warn if `#!/usr/bin/env python3` will find a Python without the packages that it imports."""
    line = _FOUND_BY_PATH.match(job.files.first_line(path))
    if not line or has_path:
        return
    if job.has_image() or not job.may_warn("python"):
        return
    import shutil

    name = line[1].decode()
    yours = shutil.which(name, path=job.macros.environ.get("PATH", ""))
    jobs = shutil.which(name, path=os.defpath)
    if not yours or (jobs and os.path.samefile(os.path.dirname(yours), os.path.dirname(jobs))):
        return
    cure = f"add `getenv = PATH` to use {yours}"
    if not jobs:
        job.warn("executable", f"a job has no PATH, so its #! line finds no {name}; {cure}")
    elif package := _first_package(path):
        problem = f"a job has no PATH, so its #! line finds {jobs}, which may lack {package}"
        job.warn("executable", f"{problem}; {cure}")


def _first_package(script: str) -> str | None:
    """The first import that is neither of the standard library nor of a file beside the script."""
    with open(script, "rb") as file:
        names = map(bytes.decode, _IMPORT.findall(file.read(_MAX_SCRIPT_BYTES)))
    for name in names:
        own = os.path.join(os.path.dirname(script), name)
        if not (
            name in sys.stdlib_module_names or os.path.isdir(own) or os.path.isfile(f"{own}.py")
        ):
            return name
    return None
