"""`use CATEGORY : Name(arguments)`: ready-made pieces of configuration.

In a template, `$(1)` is the first argument, `$(2+)` the second and all after it, and `$(1:x)` has
a default. An argument with no default is required.
"""

import re
from collections.abc import Iterator

from minicondor.macros.source import SourceError
from minicondor.words import guess_or_list


def _cron(mode: str, *, periodic: bool) -> str:
    executable = 3 if periodic else 2
    return f"""
        STARTD_CRON_JOBLIST = $(STARTD_CRON_JOBLIST) $(1)
        STARTD_CRON_$(1)_MODE = {mode}
        {"STARTD_CRON_$(1)_PERIOD = $(2)" if periodic else ""}
        STARTD_CRON_$(1)_EXECUTABLE = $({executable})
        STARTD_CRON_$(1)_ARGS = $({executable + 1}+:)
    """


def _on_excess(what: str, macro: str, test: str, subcode: int, reason: str) -> dict[str, str]:
    return {
        f"Preempt_If_{what}": f"{macro} = {test}\nuse POLICY : Preempt_If({macro})",
        f"Hold_If_{what}": f"""
            {macro} = {test}
            use POLICY : Want_Hold_If({macro}, $(HOLD_SUBCODE_{macro}:{subcode}), {reason})
        """,
    }


TEMPLATES: dict[str, dict[str, str]] = {
    "ROLE": {
        "Personal": "DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR STARTD SCHEDD",
        "CentralManager": "DAEMON_LIST = $(DAEMON_LIST) COLLECTOR NEGOTIATOR",
        "Submit": "DAEMON_LIST = $(DAEMON_LIST) SCHEDD",
        "Execute": "DAEMON_LIST = $(DAEMON_LIST) STARTD",
    },
    "FEATURE": {
        "GPUs": "# GPUs are found without being asked for.",
        "PartitionableSlot": """
            SLOT_TYPE_$(1:1) = $(2+:100%)
            SLOT_TYPE_$(1:1)_PARTITIONABLE = true
            NUM_SLOTS_TYPE_$(1:1) = 1
        """,
        "StaticSlots": """
            SLOT_TYPE_$(1:1) = $(3+:auto)
            SLOT_TYPE_$(1:1)_PARTITIONABLE = false
            NUM_SLOTS_TYPE_$(1:1) = $(2:$(NUM_CPUS:$(DETECTED_CPUS)))
        """,
        "StartdCronOneShot": _cron("OneShot", periodic=False),
        "StartdCronPeriodic": _cron("Periodic", periodic=True),
        "StartdCronContinuous": _cron("WaitForExit", periodic=False),
    },
    "POLICY": {
        "Always_Run_Jobs": """
            START = true
            PREEMPT = false
            WANT_SUSPEND = false
            SUSPEND = false
            CONTINUE = true
            WANT_VACATE = true
            KILL = false
            MAXJOBRETIREMENTTIME = 2147483647
            PREEMPTION_REQUIREMENTS = false
            NEGOTIATOR_CONSIDER_PREEMPTION = false
        """,
        "Limit_Job_Runtimes": """
            MAX_JOB_RUNTIME = $(1:24*3600)
            PREEMPT = Activity == "Busy" && time() - EnteredCurrentActivity > ($(MAX_JOB_RUNTIME))
            MAXJOBRETIREMENTTIME = ($(MAX_JOB_RUNTIME)) + 120
        """,
        "Preempt_If": """
            PREEMPT = ($($(1))) =?= true || ($(PREEMPT:false))
            WANT_SUSPEND = ($($(1))) =!= true && ($(WANT_SUSPEND:false))
            MAXJOBRETIREMENTTIME = ($($(1))) =?= true ? -1 : ($(MAXJOBRETIREMENTTIME:0))
        """,
        "Want_Hold_If": """
            use POLICY : Preempt_If($(1))
            WANT_HOLD = ($($(1))) =?= true || ($(WANT_HOLD:false))
            WANT_HOLD_SUBCODE = ($($(1))) =?= true ? $(2) : ($(WANT_HOLD_SUBCODE:undefined))
            WANT_HOLD_REASON = ($($(1))) =?= true ? "$(3+)" : ($(WANT_HOLD_REASON:undefined))
        """,
        **_on_excess(
            "Cpus_Exceeded",
            "CPU_EXCEEDED",
            "CpusUsage > Cpus + 0.8",
            101,
            "the job used more CPUs than request_cpus",
        ),
        **_on_excess(
            "Memory_Exceeded",
            "MEMORY_EXCEEDED",
            "MemoryUsage > Memory",
            102,
            "the job used more memory than request_memory",
        ),
        **_on_excess(
            "Runtime_Exceeds",
            "RUNTIME_EXCEEDS",
            'Activity == "Busy" && time() - JobStart > ($(1:24*3600))',
            103,
            "the job ran for more than $(1:24*3600) seconds",
        ),
        **_on_excess(
            "Disk_Exceeded",
            "DISK_EXCEEDED",
            "DiskUsage > Disk",
            104,
            "the job used more disk than request_disk",
        ),
    },
    "SECURITY": dict.fromkeys(
        ("Recommended", "Recommended_v9_0", "Recommended_v24_0", "Strong", "With_Authentication"),
        "# Every connection is authenticated and encrypted in any case.",
    ),
}

_USE = re.compile(r"[\s,]*(\w+)\s*")
_PARAMETER = re.compile(r"\$\((\d)(\+?)(:?)")


def expand_use(statement: str) -> Iterator[tuple[str, str]]:
    """The full name and the text of each template in what follows the word `use`."""
    typed, _, rest = statement.partition(":")
    if not rest.strip():
        raise SourceError("write `use CATEGORY : Name`, such as `use ROLE : Personal`")
    category = _chosen(typed.strip(), list(TEMPLATES), "category of templates")
    while rest.strip(", \t"):
        match = _USE.match(rest)
        if not match:
            raise SourceError(f"expected a template's name at {rest.strip()[:40]!r}")
        name = _chosen(match[1], list(TEMPLATES[category]), f"{category} template")
        rest = rest[match.end() :]
        arguments: list[str] = []
        if rest.startswith("("):
            arguments, rest = _bracketed(rest[1:])
        yield f"{category}:{name}", _fill(TEMPLATES[category][name], arguments, name)


def _chosen(typed: str, choices: list[str], what: str) -> str:
    for choice in choices:
        if choice.lower() == typed.lower():
            return choice
    raise SourceError(f"minicondor has no {what} named {typed}{guess_or_list(typed, choices)}")


def _bracketed(text: str) -> tuple[list[str], str]:
    """The comma-separated parts up to the bracket that closes an open one, and what follows."""
    parts, start, depth = [], 0, 0
    for position, char in enumerate(text):
        depth += (char == "(") - (char == ")")
        if depth < 0 or (char == "," and not depth):
            parts.append(text[start:position])
            start = position + 1
        if depth < 0:
            return parts, text[start:]
    raise SourceError("a bracket is not closed")


def _fill(template: str, arguments: list[str], name: str) -> str:
    filled = ""
    while match := _PARAMETER.search(template):
        index = int(match[1]) - 1
        given = ",".join(arguments[index : None if match[2] else index + 1]).strip()
        if not (given or match[3]):
            raise SourceError(f"argument {match[1]} of {name} is missing")
        default, rest = _bracketed(template[match.end() :])
        filled += template[: match.start()] + (given or ",".join(default))
        template = rest
    return filled + template
