"""DAGs, with no daemon: reading them, drawing them, and deciding what runs next.

    dag = read_dag(Options(("work.dag",)))
    states = read_states(DagFiles("work.dag"))
    print(draw(dag, states))

`parser` turns files into a `graph`, with `line` and `commands`. `dot` draws it.
`submission` looks for `missing_files` and writes DAGMan's job. `run_state` holds every decision of
a run, with `ready_queue`. `journal` keeps them for a restart, and `rescue` for the next run.
`options` and `settings` configure a run, and `files` names its files. `control` is how a running
DAG is halted or throttled, `dagman_arguments` its command line, and `checker` what mc_dag_checker
reports. `node_description` reads a node's submit file.
"""

from minicondor.dag.dot import draw
from minicondor.dag.files import DagFiles
from minicondor.dag.graph import Dag, Link, Node
from minicondor.dag.journal import Failure, State, Step, read_failures, read_states
from minicondor.dag.options import Options
from minicondor.dag.parser import read_dag

__all__ = [
    "Dag",
    "DagFiles",
    "Failure",
    "Link",
    "Node",
    "Options",
    "State",
    "Step",
    "draw",
    "read_dag",
    "read_failures",
    "read_states",
]
