"""DAGs, with no daemon: reading them, drawing them, and deciding what runs next.

    dag = read_dag(Options(("work.dag",)))
    states = read_states(DagFiles("work.dag"))
    print(draw(dag, states))

`parser` turns files into a `graph`, and `checks` looks at the files that its nodes name.
`submission` writes the job that runs DAGMan. `progress` holds every decision of a run; `journal`
keeps them for a restart, and `rescue` for the next run.
"""

from minicondor.dag.dot import draw
from minicondor.dag.files import DagFiles
from minicondor.dag.graph import Dag, Link, Node
from minicondor.dag.journal import State, read_states
from minicondor.dag.options import Options
from minicondor.dag.parser import read_dag

__all__ = [
    "Dag",
    "DagFiles",
    "Link",
    "Node",
    "Options",
    "State",
    "draw",
    "read_dag",
    "read_states",
]
