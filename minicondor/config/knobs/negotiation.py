"""Matchmaking"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "NEGOTIATOR_INTERVAL",
        Kind.REAL,
        "60",
        "The most seconds between cycles. New jobs and freed slots start one at once.",
    ),
)
