"""Recovery: DAGMan starts from a killed one's journal, a rescue file, or the beginning."""

from typing import NamedTuple

from minicondor.dag.files import DagFiles, remove_if_present
from minicondor.dag.graph import Dag
from minicondor.dag.journal import Began, Record, State, Stopped, read_journal
from minicondor.dag.options import Options
from minicondor.dag.rescue import already_done, chosen_rescue, refuse_recovery
from minicondor.dag.settings import Settings

from .debug_log import DebugLog

_STATES_TO_KEEP = (State.SUBMITTED, State.POSTRUN, State.DONE)


class StartingState(NamedTuple):
    began: Began
    records: dict[str, Record]
    stopped: Stopped | None = None
    inherited: bool = False
    """Whether the records are those of an earlier job, which left the queue before its end."""
    is_recovery: bool = False


def starting_state(
    dag: Dag, options: Options, settings: Settings, job: str, debug_log: DebugLog
) -> StartingState:
    files = DagFiles.of(options)
    past = read_journal(files.journal)
    if not past:
        refuse_recovery(options, files)
    elif past.began.job == job:
        debug_log.note(f"Resuming from {files.journal}")
        return StartingState(past.began, past.records, past.stopped, is_recovery=True)
    number = max(files.rescue_numbers(), default=0) + 1
    chosen = options.dorescuefrom or options.rescuefile or options.load_save
    if past and not chosen and (options.dorecovery or not (past.ended or options.force)):
        debug_log.note(f"Taking over the earlier run in {files.journal}")
        records = {
            name: record
            for name, record in past.records.items()
            if record.state in _STATES_TO_KEEP
            and (node := dag.nodes.get(name))
            and (not node.is_special or (record.state is State.SUBMITTED and not node.is_final))
        }
        return StartingState(Began(job, number), records, inherited=True, is_recovery=True)
    rescue = chosen_rescue(options, files, settings.auto_rescue)
    if rescue.path:
        debug_log.note(f"Going on from {rescue.path}")
    began = Began(job, number, from_rescue=rescue.number)
    remove_if_present(files.nodes_log)
    hosts = {name: record.host for name, record in past.records.items()} if past else {}
    done = already_done(dag, options, rescue, debug_log.warn)
    return StartingState(began, {n: Record(n, State.DONE, host=hosts.get(n, "")) for n in done})
