"""The details of an event's text, under the names that HTCondor's bindings give them."""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

Fields = dict[str, Any]

_compiled = functools.cache(re.compile)


def read_fields(code: int, body: str) -> Fields:
    """`body` is what follows the time in the header. A detail that is not there is left out."""
    layout = _LAYOUTS.get(code, _UNKNOWN)
    fields: Fields = {"MyType": layout.my_type}
    for pattern in map(_compiled, layout.patterns):
        if found := pattern.search(body):
            for name, text in found.groupdict().items():
                if text:
                    fields[name] = _NUMBERS.get(name, str)(text)
    if layout.more:
        fields |= layout.more(body, fields)
    return fields


def _literal(text: str) -> Any:
    if text.isdecimal() and len(text) < 19:
        return int(text)
    if re.fullmatch(r"[0-9]+\.[0-9]+", text):
        return float(text)
    from minicondor.classad import ClassAdException, ExprTree

    try:
        return ExprTree(text).eval()
    except ClassAdException:
        return text


def _nested_ad(name: str, attributes: Fields) -> Fields:
    if not attributes:
        return {}
    from minicondor.classad import ClassAd  # most events have none, and mc_wait starts sooner

    return {name: ClassAd(attributes)}


def _attributes(body: str) -> Fields:
    return {name: _literal(text) for name, text in re.findall(r"\n\t?(\w+) = (.*)", body)}


def _submission(body: str, _: Fields) -> Fields:
    node = re.match(r".*\n    DAG Node: (.*)", body)
    return _nested_ad("StructuredNotes", {"DAGNodeName": node[1]} if node else {})


def _execution(body: str, _: Fields) -> Fields:
    return _nested_ad("ExecuteProps", _attributes(body))


def _exit(_: str, fields: Fields) -> Fields:
    return {"TerminatedNormally": "ReturnValue" in fields}


def _eviction(body: str, fields: Fields) -> Fields:
    return _exit(body, fields) | {
        "Checkpointed": "\n\t(1) Job was checkpointed" in body,
        "TerminatedAndRequeued": "\n\t(0) Job terminated and was requeued" in body,
    }


def _node_end(body: str, fields: Fields) -> Fields:
    """Here HTCondor gives both numbers, and -1 for the one that does not apply."""
    numbers = {name: fields.get(name, -1) for name in ("ReturnValue", "TerminatedBySignal")}
    return _termination(body, fields) | numbers


def _termination(body: str, fields: Fields) -> Fields:
    return _resources(body) | _exit(body, fields)


def _resources(body: str) -> Fields:
    """Cells may be blank, so a row is cut where the headings end."""
    table = re.search(r"\n(\tPartitionable Resources +:.*)((?:\n\t   \S.*)*)", body)
    if not table:
        return {}
    ends = [word.end() for word in re.finditer(":|Usage|Request|Allocated", table[1])]
    columns = [slice(start, end) for start, end in zip(ends, [*ends[1:], None], strict=True)]
    return {
        name.format(row.split()[0]): _literal(cell)
        for row in table[2].split("\n")[1:]
        for name, column in zip(("{}Usage", "Request{}", "{}", "Assigned{}"), columns, strict=False)
        if (cell := row[column].strip())
    }


def _remote_error(body: str, _: Fields) -> Fields:
    head, *lines = body.removesuffix("\n").split("\n")
    if lines and re.fullmatch(_HOLD_CODES, f"\n{lines[-1]}"):
        lines.pop()
    message = "\n".join(line.removeprefix("\t") for line in lines)
    fields: Fields = {"ErrorMsg": message} if message else {}
    return fields | {"CriticalError": 0} if head.startswith("Warning") else fields


def _cluster_removal(body: str, _: Fields) -> Fields:
    state = re.search(r"items\.\t(\w+) ?(-?\d+)?", body)
    if not state:
        return {}
    return {"Completion": int(state[2] or {"Complete": 1, "Paused": 2}.get(state[1], 0))}


def _transfer(body: str, _: Fields) -> Fields:
    stage = {"Started": 2, "Finished": 3}.get(body.partition(" ")[0], 1)
    return {"Type": stage + 3 * ("output" in body.partition("\n")[0])}


def _described(description: str) -> Callable[[str, Fields], Fields]:
    return lambda body, fields: {"EventDescription": description}


class _Layout(NamedTuple):
    my_type: str
    patterns: tuple[str, ...] = ()  # each named group is a field
    more: Callable[[str, Fields], Fields] | None = None


def _labelled(name: str, label: str) -> str:
    return rf"\n\t+(?P<{name}>\d+)  -  {label}"


_REASON = r"\A.*\n\s*(?P<Reason>.*)"
_GRID_RESOURCE = r"GridResource: (?P<GridResource>.*)"
_HOLD_CODES = r"\n\tCode (?P<HoldReasonCode>-?\d+) Subcode (?P<HoldReasonSubCode>-?\d+)"
_STATUS = (
    r"\n\t\(\d\) (?:Normal termination \(return value (?P<ReturnValue>-?\d+)"
    r"|Abnormal termination \(signal (?P<TerminatedBySignal>\d+))"
    r".*(?:\n\t\(1\) Corefile in: (?P<CoreFile>.*))?"
)
_RUN_BYTES = (
    _labelled("SentBytes", "Run Bytes Sent"),
    _labelled("ReceivedBytes", "Run Bytes Received"),
)
_RUN = (
    r"\n\t\t(?P<RunRemoteUsage>Usr .*)  -  Run Remote Usage",
    r"\n\t\t(?P<RunLocalUsage>Usr .*)  -  Run Local Usage",
    *_RUN_BYTES,
)
_TOTAL = (
    r"\n\t\t(?P<TotalRemoteUsage>Usr .*)  -  Total Remote Usage",
    r"\n\t\t(?P<TotalLocalUsage>Usr .*)  -  Total Local Usage",
    _labelled("TotalSentBytes", "Total Bytes Sent"),
    _labelled("TotalReceivedBytes", "Total Bytes Received"),
)
_NUMBERS: dict[str, Callable[[str], object]] = dict.fromkeys(
    ("SentBytes", "ReceivedBytes", "TotalSentBytes", "TotalReceivedBytes"), float
) | dict.fromkeys(
    (
        *("ReturnValue", "TerminatedBySignal", "HoldReasonCode", "HoldReasonSubCode"),
        *("ReasonCode", "ReasonSubCode", "ExecuteErrorType", "NumberOfPIDs", "QueueingDelay"),
        *("Size", "MemoryUsage", "ResidentSetSize", "ProportionalSetSize", "NextProcId", "NextRow"),
        "Node",
    ),
    int,
)
_UNKNOWN = _Layout("FutureEvent")
_LAYOUTS = {
    0: _Layout(
        "SubmitEvent",
        (r"host: (?P<SubmitHost>.*)(?:\n +(?P<LogNotes>.*))?(?:\n +(?P<UserNotes>.*))?",),
        _submission,
    ),
    1: _Layout(
        "ExecuteEvent",
        (r"host: (?P<ExecuteHost>.*)", r"\n\tSlotName: (?P<SlotName>.*)"),
        _execution,
    ),
    2: _Layout("ExecutableErrorEvent", (r"\A\((?P<ExecuteErrorType>\d+)\)",)),
    4: _Layout(
        "JobEvictedEvent",
        (
            *_RUN,
            _STATUS,
            r"\AJob was evicted\. Code (?P<ReasonCode>-?\d+) Subcode (?P<ReasonSubCode>-?\d+)",
            r"\n\t(?:Reason:|\(1\) Normal.*\n|\(0\) Abnormal.*\n.*\n)\s*"
            r"(?!\s|Partitionable Resources)(?P<Reason>.*)",
        ),
        _eviction,
    ),
    5: _Layout("JobTerminatedEvent", (_STATUS, *_RUN, *_TOTAL), _termination),
    6: _Layout(
        "JobImageSizeEvent",
        (
            r"updated: (?P<Size>\d+)",
            *(_labelled(n, n) for n in ("MemoryUsage", "ResidentSetSize", "ProportionalSetSize")),
        ),
    ),
    7: _Layout("ShadowExceptionEvent", (r"\A.*\n\t(?P<Message>.*)", *_RUN_BYTES)),
    8: _Layout("GenericEvent", (r"\A(?P<Info>.*)",)),
    9: _Layout("JobAbortedEvent", (_REASON,)),
    10: _Layout("JobSuspendedEvent", (r"actually suspended: (?P<NumberOfPIDs>\d+)",)),
    11: _Layout("JobUnsuspendedEvent"),
    12: _Layout(
        "JobHeldEvent",
        (r"\A.*\n\t(?:Reason unspecified\n|(?P<HoldReason>.*))", rf"{_HOLD_CODES}\n\Z"),
    ),
    13: _Layout("JobReleaseEvent", (_REASON,)),
    14: _Layout(
        "NodeExecuteEvent",
        (r"Node (?P<Node>\d+) .*?host: (?P<ExecuteHost>.*)", r"\n\tSlotName: (?P<SlotName>.*)"),
        _execution,
    ),
    15: _Layout(
        "NodeTerminatedEvent", (r"\ANode (?P<Node>\d+)", _STATUS, *_RUN, *_TOTAL), _node_end
    ),
    16: _Layout(
        "PostScriptTerminatedEvent", (_STATUS, r"\n    DAG Node: (?P<DAGNodeName>.*)"), _exit
    ),
    21: _Layout(
        "RemoteErrorEvent",
        (r"\A\w+ from (?P<Daemon>\S+) on (?P<ExecuteHost>.*):", rf"{_HOLD_CODES}\n\Z"),
        _remote_error,
    ),
    22: _Layout(
        "JobDisconnectedEvent",
        (
            r"\n +(?P<DisconnectReason>.*)"
            r"\n    Trying to reconnect to (?P<StartdName>\S+) (?P<StartdAddr>.*)",
        ),
        _described("Job disconnected, attempting to reconnect"),
    ),
    23: _Layout(
        "JobReconnectedEvent",
        (
            r"reconnected to (?P<StartdName>.*)",
            r"\n    startd address: (?P<StartdAddr>.*)",
            r"\n    starter address: (?P<StarterAddr>.*)",
        ),
        _described("Job reconnected"),
    ),
    24: _Layout(
        "JobReconnectFailedEvent",
        (_REASON + r"\n    Can not reconnect to (?P<StartdName>.*), rescheduling job",),
        _described("Job reconnect impossible: rescheduling job"),
    ),
    25: _Layout("GridResourceUpEvent", (_GRID_RESOURCE,)),
    26: _Layout("GridResourceDownEvent", (_GRID_RESOURCE,)),
    27: _Layout("GridSubmitEvent", (_GRID_RESOURCE, r"GridJobId: (?P<GridJobId>.*)")),
    28: _Layout("JobAdInformationEvent", more=lambda body, _: _attributes(body)),
    33: _Layout("AttributeUpdateEvent", (r"attribute (?P<Attribute>\S+).*? to (?P<Value>.*)",)),
    34: _Layout("FutureEvent", (r"\n +(?P<SkipEventLogNotes>.*)",)),
    35: _Layout("ClusterSubmitEvent", (r"host: (?P<SubmitHost>.*)",), _submission),
    36: _Layout(
        "ClusterRemoveEvent",
        (r"Materialized (?P<NextProcId>\d+) jobs from (?P<NextRow>\d+).*(?:\n\t(?P<Notes>.*))?",),
        _cluster_removal,
    ),
    40: _Layout(
        "FileTransferEvent",
        (r"in queue: (?P<QueueingDelay>\d+)", r"\n\tTransferring to host: (?P<Host>.*)"),
        _transfer,
    ),
    46: _Layout("DataflowJobSkippedEvent", (_REASON,)),
}
