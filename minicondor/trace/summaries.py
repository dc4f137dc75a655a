"""A few words for each message and event, and text made safe to print."""

import re
from typing import Any

from minicondor.eventlog.event_types import JobEventType
from minicondor.eventlog.reader import JobEvent

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_SHORT_NAMES = {
    JobEventType.SUBMIT: "submitted",
    JobEventType.EXECUTE: "executing",
    JobEventType.IMAGE_SIZE: "memory use",
    JobEventType.GENERIC: "remark",
}


def summarize_message(name: str, fields: Any) -> str:
    match name, fields:
        case "ClusterReserved", {"cluster": cluster}:
            return f"cluster {cluster}"
        case "ActOnJobs", {"action": action}:
            return str(action)
        case "EditJobs", {"changes": dict(changes)}:
            return ", ".join(changes)
        case "Matches", {"matches": [{"slot": slot}, *others]}:
            return f"{slot} and {len(others)} more" if others else str(slot)
        case "ClaimGranted", {"slot": {"Name": slot}}:
            return str(slot)
        case "UpdateGridJob", {"update": {"type": "GridStatus", "is_running": is_running}}:
            return "running" if is_running else "waiting"
        case "UpdateGridJob", {"update": {"type": str(kind)}}:
            return kind.removeprefix("Grid").lower()
        case "RunJob", {"run": [_, number]}:
            return f"run {number}"
        case "RunEnded", {"ending": {"type": "Exited", "code": code}}:
            return f"exit code {code}"
        case "RunEnded", {"ending": {"type": "Exited", "signal": signal}}:
            return f"signal {signal}"
        case "RunEnded", {"ending": {"type": str(kind)}}:
            return kind.lower()
        case "Orders", {"stop": stop}:
            return "stop" if stop == 1 else "kill"
        case "Orders", {"suspend": True}:
            return "suspend"
        case "Orders", {"finish": True}:
            return "node 0 has exited"
        case "SlotOrders", dict():
            return ", ".join(order for order, given in fields.items() if given is True)
        case _, {"text": text} | {"reason": text} | {"failure": {"reason": text}}:
            return str(text)
    return ""


def summarize_event(event: JobEvent) -> tuple[str, str]:
    """Its number and name, such as `012 held`, and what else matters most."""
    name = _SHORT_NAMES.get(event.type, event.type.name.removeprefix("JOB_").lower())
    detail = ""
    if event.type is JobEventType.FILE_TRANSFER:
        stage, _, files = str(event).splitlines()[0].split()[4:7]
        name = f"{files} {stage.lower()}"
    elif event.get("ReturnValue", -1) != -1:
        detail = f"exit code {event['ReturnValue']}"
    elif "TerminatedBySignal" in event:
        detail = f"signal {event['TerminatedBySignal']}"
    elif "MemoryUsage" in event and event.type is JobEventType.IMAGE_SIZE:
        detail = f"{event['MemoryUsage']} MiB"
    else:
        reasons = ("HoldReason", "Reason", "DisconnectReason", "ErrorMsg", "Info")
        detail = next((str(event[name]) for name in reasons if name in event), "")
    if "Node" in event:
        name, detail = (
            name.replace("node", f"node {event['Node']}"),
            detail or event.get("SlotName", ""),
        )
    return f"{event['EventTypeNumber']:03} {name.replace('_', ' ')}", detail


def mark_unprintable(text: str) -> str:
    """Users' text must not steer a terminal."""
    return _UNPRINTABLE.sub("?", text)


def precise_duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
