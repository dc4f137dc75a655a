"""The trace"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "MAX_TRACE_LOG",
        Kind.INTEGER,
        "64000000",
        "Bytes of trace that a host keeps; when they are full, the older half goes. 0 keeps none.",
    ),
)
