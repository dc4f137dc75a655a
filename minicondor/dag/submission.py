"""Getting a DAG ready to run: checking it, and writing the submit file of DAGMan's own job."""

import contextlib
import fcntl
import os
import sys
from pathlib import Path

from minicondor.atomic import replace_file
from minicondor.config import Config, PoolFolder
from minicondor.dag.commands import VARIABLE_NAME, split_assignments
from minicondor.dag.dagman_arguments import condor_dagman_arguments, python_arguments
from minicondor.dag.files import DagFiles, remove_if_present
from minicondor.dag.graph import Dag, Node
from minicondor.dag.journal import read_journal
from minicondor.dag.missing_files import check_files
from minicondor.dag.options import Options
from minicondor.dag.parser import read_dag
from minicondor.dag.rescue import (
    already_done,
    chosen_rescue,
    names_a_start,
    refuse_recovery,
    rename_old_rescues,
)
from minicondor.dag.settings import configure
from minicondor.errors import MinicondorError
from minicondor.macros.source import SourceError, SourceLocation, Warn, escape_macros, read_file
from minicondor.model.arguments import join_words
from minicondor.model.environment import join_environment
from minicondor.submit import Description

JOB_VARIABLE = "MINICONDOR_DAGMAN_JOB"
"""Tells DAGMan its own cluster."""
ON_EXIT_REMOVE = "ExitBySignal =!= true || ExitSignal =?= 11"
_INHERITED = (
    "MINICONDOR_CONFIG,CONDOR_CONFIG,_CONDOR_*,PATH,PYTHONPATH,PERL*,PEGASUS_*,TZ,HOME,USER,LANG,LC_ALL,"
    "BEARER_TOKEN_FILE,XDG_RUNTIME_DIR"  # not BEARER_TOKEN, since this goes into the job's ad
)


def prepare(options: Options, pool: PoolFolder, warn: Warn, *, strict: bool = True) -> str:
    """Write the submit file, and say what the run will go on from, if anything.

    Names are found from the current folder. A refusal leaves an earlier run's files as they were.
    Unless `strict`, a mistake in the DAG is a warning: it may be mended before DAGMan reads it.
    """
    return _prepare(options, pool, warn, strict, ())


def _prepare(
    options: Options, pool: PoolFolder, warn: Warn, strict: bool, outer: tuple[str, ...]
) -> str:
    def on_error(error: SourceError) -> None:
        if strict or not error.place:
            raise error
        warn(str(error))

    dag, files = read_dag(options, warn, on_error=on_error), DagFiles.of(options)
    config, settings = configure(dag, options, warn, pool)
    rescue = chosen_rescue(options, files, settings.auto_rescue and not options.force)
    done = already_done(dag, options, rescue, warn)
    check_files(dag, done, warn, on_error)
    anew = names_a_start(options) or (options.force and not options.dorecovery)
    past = None if anew else read_journal(files.journal)
    if not past:
        refuse_recovery(options, files)
    resumes = past is not None and (options.dorecovery or not past.ended)
    allowed = (anew, resumes, rescue.path, options.force, options.update_submit)
    _refuse_to_overwrite(files, allowed=any(allowed))
    for folder in filter(None, (options.state_dir, options.outfile_dir)):
        os.makedirs(folder, exist_ok=True)

    lines = _submit_lines(dag, options, config, warn, python_arguments(options))
    if _checked_executable(lines, config, warn) != _literal(sys.executable):
        # Another program stands in for DAGMan, or wraps it, and expects what HTCondor would pass.
        lines = _submit_lines(dag, options, config, warn, condor_dagman_arguments(options))
    if options.do_recurse:
        outer = (*outer, *map(os.path.realpath, options.dag))
        for node in (
            n for n in dag.nodes.values() if n.is_subdag and not (n.noop or n.name in done)
        ):
            if os.path.realpath(path := os.path.join(node.folder, node.file)) in outer:
                raise SourceError(f"{path} would contain itself; remove this line", node.place)
            if os.path.exists(path):
                inner = subdag_options(options, node)
                with contextlib.chdir(node.folder or "."):
                    _prepare(inner, pool, warn, strict, outer)

    if anew:
        rename_old_rescues(files, after=rescue.number)
        _close_journal(files, keep=names_a_start(options))
    if options.force:
        remove_if_present(files.own_log, files.stdout, files.stderr, files.metrics)
    remove_if_present(files.halt)
    replace_file(files.submit, "".join(f"{line.text}\n" for line in lines))
    return files.journal if resumes else rescue.path


def subdag_options(outer: Options, node: Node) -> Options:
    """What a sub-DAG inherits."""
    return Options(
        (node.file,),
        usedagdir=outer.usedagdir,
        alwaysrunpost=outer.alwaysrunpost,
        autorescue=outer.autorescue,
        priority=node.priority + outer.priority,
        force=outer.force or bool(outer.start_at or outer.load_save),
        update_submit=True,
        outfile_dir=outer.outfile_dir and os.path.abspath(outer.outfile_dir),
        state_dir=outer.state_dir and os.path.abspath(f"{outer.state_dir}/{node.name}"),
        var=outer.var,
        batch_name=outer.batch_name,
        import_env=outer.import_env,
        include_env=outer.include_env,
        insert_env=outer.insert_env,
        do_recurse=outer.do_recurse,
        suppress_notification=outer.suppress_notification,
        dagman=outer.dagman and os.path.abspath(outer.dagman),
    )


def _checked_executable(lines: list[SourceLocation], config: Config, warn: Warn) -> str:
    trial = Description(config, warn=warn)
    for line in lines:
        trial.read(line.text, line.source, line=line.line)
    if len(trial.statements) != 1:
        raise MinicondorError("DAGMan runs once, so a `queue` statement cannot be added to its job")
    trial.clusters(lambda: 1)
    return trial["executable"]


def _refuse_to_overwrite(files: DagFiles, *, allowed: bool) -> None:
    try:
        with open(files.lock, "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        problem = f"this DAG is running ({files.lock} is held); wait, or remove it with mc_rm"
        raise MinicondorError(problem) from None
    except FileNotFoundError:
        pass
    if not allowed and os.path.exists(files.submit):
        raise MinicondorError(
            f"{files.submit} is left from an earlier submission of this DAG\n"
            "Use -force to run every node again, or -start_at NODE to run a part."
        )


def _close_journal(files: DagFiles, *, keep: bool) -> None:
    """Keep the next run from resuming this journal. It may still learn where nodes ran."""
    try:
        past = read_journal(files.journal) if keep else None
    except MinicondorError:
        past = None
    if not (past and past.ended):
        remove_if_present(files.journal)


def _submit_lines(
    dag: Dag, options: Options, config: Config, warn: Warn, arguments: list[str]
) -> list[SourceLocation]:
    """Each with the place that an error in it should name."""
    for assignment in options.var:
        name, equals, _ = assignment.partition("=")
        if not (equals and VARIABLE_NAME.fullmatch(name.strip())) or "\n" in assignment:
            raise MinicondorError(f"-var takes NAME=VALUE on one line, not {assignment!r}")
    files = DagFiles.of(options)
    environment = dag.environment | {"_CONDOR_DAGMAN_LOG": files.out}  # which Pegasus follows
    for text in options.insert_env:
        if (variables := split_assignments(text)) is None:
            raise MinicondorError(f"-insert_env takes NAME=VALUE;NAME=VALUE, not {text!r}")
        environment |= variables
    assignments = _literal(join_environment(environment)).replace('"', '""')
    words = _literal(join_words(arguments)).replace('"', '""')
    configured = config.words("DAGMAN_MANAGER_JOB_APPEND_GETENV")
    inherits_all = options.import_env or "true" in map(str.lower, configured)
    inherited = ",".join([_INHERITED, *configured, *dag.getenv, *options.include_env])
    batch_name = _literal(options.batch_name)
    commands = {
        "universe": "scheduler",
        "executable": _literal(options.dagman or sys.executable),
        "transfer_executable": "false",
        "arguments": f'"{words}"',
        "description": _literal(f"dagman {' '.join(options.dag)}"),
        "getenv": "true" if inherits_all else inherited,
        "environment": f'"{JOB_VARIABLE}=$(Cluster) {assignments}"',
        "output": _literal(files.stdout),
        "error": _literal(files.stderr),
        "log": _literal(files.own_log),
        "batch_name": batch_name or f"{_literal(os.path.basename(options.dag[0]))}+$(Cluster)",
        "batch_id": _literal(options.batch_id),
        "accounting_group": _literal(options.acctgroup),
        "accounting_group_user": _literal(options.acctgroupuser),
        "notification": _literal(options.notification),
        "remove_kill_sig": "SIGUSR1",
        "on_exit_remove": ON_EXIT_REMOVE,
        "MY.OtherJobRemoveRequirements": '"DAGManJobId =?= $(Cluster)"',
    }
    own = "# DAGMan's own job. If it is killed, the schedd starts it again, and it resumes.\n"
    own += "\n".join(f"{name} = {value}" for name, value in commands.items() if value)
    lines = [SourceLocation("DAGMan's own job", 0, own), *dag.submit_lines]
    if inserted := options.insert_sub_file or config.text("DAGMAN_INSERT_SUB_FILE"):
        lines.append(SourceLocation(inserted, 1, read_file(inserted, Path(), warn)))
    lines += [SourceLocation("-append", 0, line) for line in options.append]
    return [*lines, SourceLocation("DAGMan's own job", 0, "queue")]


def _literal(text: str) -> str:
    if "\n" in text or "\r" in text:
        raise MinicondorError(f"{text!r} cannot stand in a submit file, for it has a line break")
    return escape_macros(text)
