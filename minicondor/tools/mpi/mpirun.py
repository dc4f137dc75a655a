"""mc_mpirun: run an MPI program across the slots of a parallel job."""

import hashlib
import io
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

from minicondor.classad import parseOne
from minicondor.errors import MinicondorError
from minicondor.model.parallel import KEY_VARIABLE, MPI_FOLDER
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.jobs.chirp import ChirpClient

from . import nodes
from .launchers import Launcher, node_environment

STARTER_TIMEOUT = 300.0
"""Seconds for which chirp is tried again, since a dead starter is replaced."""

COMMAND = Command(
    "mc_mpirun",
    usage="[FLAG ...] PROGRAM [ARGUMENT ...]",
    summary="On every node of a parallel job: run an MPI program across the job's slots.",
    flags=[
        Flag("launcher", "the mpiexec of Open MPI or MPICH, if not the usual one", takes="PATH"),
        Flag("ranks", "how many on this node, if not one for each of its cores", takes="N"),
    ],
)


def main(argv: Sequence[str] | None = None) -> int:
    """The program's own flags are not ours."""
    words, first = list(sys.argv[1:] if argv is None else argv), 0
    while first < len(words) and words[first].startswith("-") and words[first] != "--":
        first += 1 if "=" in words[first] else 2
    if first < len(words) and words[first] != "--":
        words.insert(first, "--")
    return _main(words)


@COMMAND.main
def _main(args: Arguments) -> int:
    if not args.words:
        raise UsageError("name the MPI program to run")
    if KEY_VARIABLE not in os.environ:
        raise MinicondorError("mc_mpirun works only inside a job with `universe = parallel`")
    secret, number = bytes.fromhex(os.environ[KEY_VARIABLE]), int(os.environ["_CONDOR_PROCNO"])
    with open(os.environ["_CONDOR_MACHINE_AD"]) as slot:
        ranks = args.integer("ranks", minimum=1) or parseOne(slot.read()).integer("Cpus", 1)
    # A script may call this several times, and the job may have run before.
    os.makedirs(calls := os.path.join(os.environ["_CONDOR_SCRATCH_DIR"], MPI_FOLDER), exist_ok=True)
    os.mkdir(folder := os.path.join(calls, call := str(len(os.listdir(calls)))))
    tag, host = f"{hashlib.sha256(secret).hexdigest()[:12]}.{call}:", _attribute("FirstNodeHost")
    agent, path = nodes.make_agent(folder), os.environ.get("PATH", os.defpath)
    environment = {"HOME": folder, **os.environ, "PATH": f"{path}:{folder}"}

    def run_ranks(port: int) -> None:
        connection, address = nodes.join((host, port), secret, number, ranks)
        nodes.obey(connection, node_environment(address, folder) | environment)

    if number:
        while not (announced := _attribute("MpiPort")).startswith(tag):
            _check_all_nodes_live()
            time.sleep(nodes.POLL_INTERVAL)
        run_ranks(int(announced.removeprefix(tag)))
        return 0
    name, *arguments = args.words
    program = os.path.join(".", name) if os.path.isfile(name) else name
    launcher = Launcher.find(args.value("launcher"), program)
    first = nodes.FirstNode(host, secret, int(os.environ["_CONDOR_NPROCS"]))
    _chirp("set_job_attr", "MpiPort", f'"{tag}{first.port}"')
    threading.Thread(target=run_ranks, args=[first.port], daemon=True).start()
    joined = first.wait_for_nodes(_check_all_nodes_live)
    nodes.relay_commands(folder, joined)
    counts = {node.host: node.ranks for node in joined}
    command = launcher.command(counts, agent, host, [program, *arguments])
    status = subprocess.call(command, env=environment)
    return status if status >= 0 else 128 - status


def _check_all_nodes_live() -> None:
    if _attribute("SomeNodeHasExited") == "true":
        raise MinicondorError("another node ended before MPI began; its error file may say why")


def _attribute(name: str) -> str:
    return _chirp("get_job_attr", name).strip('"')


def _chirp(*request: str) -> str:
    deadline = time.monotonic() + STARTER_TIMEOUT
    while True:
        try:
            starter, answer = ChirpClient(), io.BytesIO()
            starter.copy(starter.call(*request), answer)
            return answer.getvalue().decode()
        except (OSError, MinicondorError):
            if time.monotonic() > deadline:
                raise
        time.sleep(1)
