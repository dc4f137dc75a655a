"""How a run ended and what it used: the details that several events share."""

from msgspec import Struct


class Exit(Struct, frozen=True):
    """How a process ended: `number` is its exit code, or the signal that killed it."""

    number: int
    by_signal: bool = False
    core_file: str = ""

    def lines(self) -> list[str]:
        if not self.by_signal:
            return [f"\t(1) Normal termination (return value {self.number})"]
        core = f"\t(1) Corefile in: {self.core_file}" if self.core_file else "\t(0) No core file"
        return [f"\t(0) Abnormal termination (signal {self.number})", core]


class Usage(Struct, frozen=True):
    """What one run, or all of a job's runs, consumed. Outputs are sent, inputs received."""

    user_seconds: float = 0
    system_seconds: float = 0
    bytes_sent: float = 0
    bytes_received: float = 0

    def cpu_lines(self, span: str) -> list[str]:
        user, system = _cpu_time(self.user_seconds), _cpu_time(self.system_seconds)
        return [
            f"\t\tUsr {user}, Sys {system}  -  {span} Remote Usage",
            f"\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  {span} Local Usage",
        ]

    def byte_lines(self, span: str, whose: str = "Job") -> list[str]:
        return [
            f"\t{self.bytes_sent:.0f}  -  {span} Bytes Sent By {whose}",
            f"\t{self.bytes_received:.0f}  -  {span} Bytes Received By {whose}",
        ]


def _cpu_time(seconds: float) -> str:
    whole = int(seconds)
    return f"{whole // 86400} {whole // 3600 % 24:02d}:{whole // 60 % 60:02d}:{whole % 60:02d}"


class Resource(Struct, frozen=True):
    """A row of the table that ends a run. `name` is `Cpus`, `Memory`, `TimeExecute`, ..."""

    name: str
    usage: float | None = None
    request: float | None = None
    allocated: float | None = None
    assigned: str = ""  # the ids of a named resource, such as GPUs


_UNITS = {"Disk": " (KB)", "Memory": " (MB)", "TimeExecute": " (s)", "TimeSlotBusy": " (s)"}


def resource_table(resources: tuple[Resource, ...]) -> list[str]:
    """Readers cut the rows where the headings end, so the columns grow with their contents."""
    if not resources:
        return []
    any_assigned = any(resource.assigned for resource in resources)
    rows = [("Partitionable Resources", "Usage", "Request", "Allocated", "Assigned" * any_assigned)]
    rows += [
        (
            f"   {each.name}{_UNITS.get(each.name, '')}",
            _amount(each.usage),
            _amount(each.request),
            _amount(each.allocated),
            each.assigned and quoted(each.assigned),
        )
        for each in sorted(resources, key=lambda each: each.name.lower())
    ]
    a, b, c, d, _ = (max(8, *map(len, column)) for column in zip(*rows, strict=True))
    return [
        f"\t{name.ljust(a)} : {usage.rjust(b)} {request.rjust(c)} {allocated.rjust(d)} {assigned}"
        for name, usage, request, allocated, assigned in rows
    ]


def _amount(number: float | None) -> str:
    return "" if number is None else f"{number:.2f}".removesuffix(".00")


def quoted(text: str) -> str:
    return '"' + text.replace('"', '\\"') + '"'
