"""A blocking client API in the shape of `htcondor2`: `import minicondor.htcondor as htcondor`.

Each name is loaded when first used, so a tool pays only for what it needs.
"""

from typing import TYPE_CHECKING

from minicondor.errors import MinicondorError as HTCondorException
from minicondor.lazy import lazy_names
from minicondor.model.condor_version import platform, version

if TYPE_CHECKING:
    from minicondor.eventlog.event_types import FileTransferEventType, JobEventType
    from minicondor.eventlog.reader import JobEvent, JobEventLog
    from minicondor.htcondor.administration import (
        CompletionType,
        DaemonCommand,
        DaemonCommands,
        DrainType,
        DrainTypes,
        Negotiator,
        RemoteParam,
        Startd,
        send_command,
    )
    from minicondor.htcondor.collector import AdType, AdTypes, Collector, DaemonType, DaemonTypes
    from minicondor.htcondor.dagman import DAGMan
    from minicondor.htcondor.debug_log import disable_debug, enable_debug, enable_log
    from minicondor.htcondor.identity import SecurityContext, ping
    from minicondor.htcondor.knobs import param, reload_config, set_subsystem
    from minicondor.htcondor.schedd import (
        JobAction,
        QueryOpt,
        QueryOpts,
        Schedd,
        TransactionFlag,
        TransactionFlags,
    )
    from minicondor.htcondor.submit import Submit, SubmitResult
    from minicondor.model.jobs import JobStatus

__all__ = [
    "AdType",
    "AdTypes",
    "Collector",
    "CompletionType",
    "DAGMan",
    "DaemonCommand",
    "DaemonCommands",
    "DaemonType",
    "DaemonTypes",
    "DrainType",
    "DrainTypes",
    "FileTransferEventType",
    "HTCondorException",
    "JobAction",
    "JobEvent",
    "JobEventLog",
    "JobEventType",
    "JobStatus",
    "Negotiator",
    "QueryOpt",
    "QueryOpts",
    "RemoteParam",
    "Schedd",
    "SecurityContext",
    "Startd",
    "Submit",
    "SubmitResult",
    "TransactionFlag",
    "TransactionFlags",
    "disable_debug",
    "enable_debug",
    "enable_log",
    "param",
    "ping",
    "platform",
    "reload_config",
    "send_command",
    "set_subsystem",
    "version",
]

_HOMES = {
    "eventlog.event_types": "FileTransferEventType JobEventType",
    "eventlog.reader": "JobEvent JobEventLog",
    "htcondor.administration": "CompletionType DaemonCommand DaemonCommands DrainType DrainTypes "
    "Negotiator RemoteParam Startd send_command",
    "htcondor.identity": "SecurityContext ping",
    "htcondor.collector": "AdType AdTypes Collector DaemonType DaemonTypes",
    "htcondor.dagman": "DAGMan",
    "htcondor.knobs": "param reload_config set_subsystem",
    "htcondor.debug_log": "disable_debug enable_debug enable_log",
    "htcondor.schedd": "JobAction QueryOpt QueryOpts Schedd TransactionFlag TransactionFlags",
    "htcondor.submit": "Submit SubmitResult",
    "model.jobs": "JobStatus",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # or a type checker would accept any name at all
    __getattr__ = lazy_names(__name__, _HOMES)
