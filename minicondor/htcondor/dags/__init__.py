"""Building a DAG in Python and writing its files, in the shape of `htcondor2.dags`.

`graph` has the DAG and its layers, `settings` their options, and `edges` the ways to connect two
layers. `writer` makes the files, with `node_names`. `rescue_files` reads what a failed run left.
"""

from minicondor.htcondor.dags import exceptions
from minicondor.htcondor.dags.edges import (
    BaseEdge,
    Grouper,
    JoinFactory,
    JoinNode,
    ManyToMany,
    OneToOne,
    Slicer,
)
from minicondor.htcondor.dags.graph import (
    DAG,
    BaseNode,
    FinalNode,
    NodeLayer,
    Nodes,
    SubDAG,
    WalkOrder,
)
from minicondor.htcondor.dags.node_names import (
    DEFAULT_SEPARATOR,
    NodeNameFormatter,
    SimpleFormatter,
)
from minicondor.htcondor.dags.rescue_files import find_rescue_file, rescue
from minicondor.htcondor.dags.settings import DAGAbortCondition, DotConfig, NodeStatusFile, Script
from minicondor.htcondor.dags.writer import CONFIG_FILE_NAME, DEFAULT_DAG_FILE_NAME, write_dag

__all__ = [
    "CONFIG_FILE_NAME",
    "DAG",
    "DEFAULT_DAG_FILE_NAME",
    "DEFAULT_SEPARATOR",
    "BaseEdge",
    "BaseNode",
    "DAGAbortCondition",
    "DotConfig",
    "FinalNode",
    "Grouper",
    "JoinFactory",
    "JoinNode",
    "ManyToMany",
    "NodeLayer",
    "NodeNameFormatter",
    "NodeStatusFile",
    "Nodes",
    "OneToOne",
    "Script",
    "SimpleFormatter",
    "Slicer",
    "SubDAG",
    "WalkOrder",
    "exceptions",
    "find_rescue_file",
    "rescue",
    "write_dag",
]
