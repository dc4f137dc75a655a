"""Publishing job events"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "EVENT_SINK_URL",
        Kind.URL,
        None,
        "Where the schedd's events are published: `amqp[s]://USER@HOST[:PORT][/VHOST]`.",
    ),
    Knob(
        "EVENT_SINK_PASSWORD_FILE",
        Kind.PATH,
        None,
        "A file with that user's password, which only the pool's owner can read.",
    ),
    Knob("AMQP_EXCHANGE", Kind.TEXT, "condor.events", "The exchange that events are sent to."),
    Knob(
        "AMQP_QUEUE",
        Kind.TEXT,
        "condor.events",
        "A queue that gets every event. If empty, the broker drops those that no queue asks for.",
    ),
    Knob(
        "AMQP_CA_FILE", Kind.PATH, None, "Who signs an `amqps` broker, if not a public authority."
    ),
)
