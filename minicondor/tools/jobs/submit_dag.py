"""mc_submit_dag: check a DAG, and queue the DAGMan job that runs it."""

import os

from minicondor.classad import quote
from minicondor.config import PoolFolder, load_config
from minicondor.dag import DagFiles, Options, draw, read_dag, read_states
from minicondor.dag.submission import prepare
from minicondor.errors import MinicondorError
from minicondor.htcondor.schedd import Schedd
from minicondor.model.jobs import SubmitMethod
from minicondor.submit import Description
from minicondor.tools.cli import Arguments, Command, Flag, UsageError, warn

# These are Options of the same names.
_OPTIONS = [
    Flag("f|orce", "run every node, whatever an earlier run has done"),
    Flag("start_at", "run only NODE and its descendants; may be repeated", takes="NODE"),
    Flag("var", "a variable for every node, which beats VARS; may be repeated", takes="NAME=VALUE"),
    Flag("state_dir", "keep DAGMan's own files in FOLDER", takes="FOLDER"),
    Flag("outfile_dir", "keep only the .dagman.out file in FOLDER", takes="FOLDER"),
    Flag("usedagdir", "run each DAG in the folder of its file"),
    Flag("maxj|obs", "the most nodes in the queue at once", takes="N"),
    Flag("maxi|dle", "submit no node while N jobs are idle or held", takes="N"),
    Flag("maxpre", "the most PRE scripts at once", takes="N"),
    Flag("maxpost", "the most POST scripts at once", takes="N"),
    Flag("maxhold", "the most HOLD scripts at once", takes="N"),
    Flag("alwaysrunpost", "run a POST script even after a failed PRE script"),
    Flag("dontalwaysrunpost", "the opposite of -alwaysrunpost"),
    Flag("autorescue", "whether to go on from the latest rescue file", takes="0|1"),
    Flag("dorescuefrom", "go on from the rescue file of this number", takes="N"),
    Flag("rescuefile", "go on from this rescue file", takes="FILE"),
    Flag("load_save", "go on from this file of a SAVE_POINT_FILE", takes="FILE"),
    Flag("dorecov|ery", "go on from the journal of the last run, even if that has ended"),
    Flag("do_recurse", "check the sub-DAGs now too, and write their .condor.sub files"),
    Flag("no_recurse", "leave each sub-DAG until its node starts (the default)"),
    Flag("suppress_notification", "node jobs send no mail"),
    Flag("dont_suppress_notification", "node jobs send the mail that they ask for"),
    Flag("lockfile", "the file that is locked while DAGMan runs", takes="FILE"),
    Flag("dagman", "run PROGRAM, with the arguments of condor_dagman", takes="PROGRAM"),
    Flag("p|riority", "added to the priority of every node", takes="N"),
    Flag("config", "a file of DAGMAN_ knobs", takes="FILE"),
    Flag("batch|-name batch_name", "the name under which mc_q groups the jobs", takes="NAME"),
    Flag("notification", "`notification` for DAGMan's own job", takes="WHEN"),
    Flag("update_submit", "overwrite the .condor.sub file of an earlier submission"),
    Flag("import_env", "give DAGMan, and so its scripts, the whole environment"),
    Flag("include_env", "give it these variables too", takes="NAME,NAME"),
    Flag("insert_env", "set these variables for it", takes="A=1;B=2"),
    Flag("insert_sub_file", "add the lines of FILE to DAGMan's own job", takes="FILE"),
    Flag("a|ppend", "add LINE to DAGMan's own job", takes="LINE"),
]

COMMAND = Command(
    "mc_submit_dag",
    usage="[FLAG ...] DAG_FILE ...",
    summary="Run the nodes of a DAG, each after its parents. After a failure, run it again to "
    "go on.\nFlags ignore case.",
    flags=[
        Flag("no_s|ubmit", "check the DAG and write its .condor.sub file, but queue nothing"),
        Flag("dot", "print the graph for Graphviz, coloured by the latest run, and queue nothing"),
        *_OPTIONS,
        Flag("v|erbose", "also print the .condor.sub file"),
        Flag("allowversionmismatch", "accepted, because versions are never compared"),
        Flag("debug", "accepted, but .dagman.out has one level of detail", takes="LEVEL"),
        Flag("submitmethod", "accepted, but nodes are always submitted directly", takes="0|1"),
    ],
    unsupported="dumprescue remote schedd-address-file schedd-daemon-ad-file valgrind",
    ignore_case=True,
)


@COMMAND.main
def main(args: Arguments) -> int:
    options, pool = _options(args), PoolFolder.locate()
    files = DagFiles.of(options)
    if "dot" in args:
        print(draw(read_dag(options, warn), read_states(files)), end="")
        return 0
    schedd = None if "no_submit" in args else Schedd(pool=pool)
    if schedd:
        _refuse_if_queued(schedd, files)
    rescue_file = prepare(options, pool, warn)
    print(f"DAGMan's job   : {files.submit}")
    print(f"Its messages   : {files.out}")
    print(f"To wait for it : mc_wait {files.own_log}")
    if rescue_file:
        print(f"Going on from  : {rescue_file}")
    description = Description(load_config(pool), method=SubmitMethod.TOOL)
    description.read_file(files.submit)
    if "verbose" in args:
        print(f"\n{description}")
    if not schedd:
        print(f"Nothing was queued. To run it: mc_submit {files.submit}")
        return 0
    (cluster,) = schedd.submit_clusters(description.clusters, warn)
    print(f"Submitting job(s).\n1 job(s) submitted to cluster {cluster.id}.")
    return 0


def _options(args: Arguments) -> Options:
    if not args.words:
        raise UsageError("name a DAG file")
    args.one_of("alwaysrunpost", "dontalwaysrunpost")
    args.one_of("force", "dorescuefrom")
    named = {flag.name for flag in _OPTIONS}
    given: list[tuple[str, object]] = [("dag", args.words)]
    given += [
        (name, values[0] if values else True) for name, values, _ in args.uses if name in named
    ]
    try:
        return Options.of(given)
    except MinicondorError as error:
        raise UsageError(f"-{error}") from None


def _refuse_if_queued(schedd: Schedd, files: DagFiles) -> None:
    """An idle or held DAGMan holds no lock. Asking also finds a missing pool before any writing."""
    for ad in schedd.query(f"UserLog =?= {quote(os.path.abspath(files.own_log))}", ["ClusterId"]):
        job = ad["ClusterId"]
        raise MinicondorError(f"this DAG is in the queue, as job {job}; wait, or run `mc_rm {job}`")
