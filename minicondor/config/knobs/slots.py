"""Slots"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob("NUM_CPUS", Kind.INTEGER, "$(DETECTED_CPUS)", "The cores that this host offers."),
    Knob("MEMORY", Kind.INTEGER, "$(DETECTED_MEMORY)", "The memory that this host offers, in MiB."),
    Knob("START", Kind.EXPRESSION, "true", "Which jobs this host accepts."),
    Knob(
        "MachineMaxVacateTime",
        Kind.EXPRESSION,
        "600",
        "The most seconds between a job's soft kill and SIGKILL.",
    ),
    Knob(
        "MODIFY_REQUEST_EXPR_REQUESTCPUS",
        Kind.EXPRESSION,
        "quantize(RequestCpus, {1})",
        "The cores that a job's dynamic slot gets.",
    ),
    Knob(
        "MODIFY_REQUEST_EXPR_REQUESTMEMORY",
        Kind.EXPRESSION,
        "quantize(RequestMemory, {128})",
        "The memory that a job's dynamic slot gets.",
    ),
    Knob(
        "MODIFY_REQUEST_EXPR_REQUESTDISK",
        Kind.EXPRESSION,
        "quantize(RequestDisk, {1024})",
        "The disk space that a job's dynamic slot gets.",
    ),
)
