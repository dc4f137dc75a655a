"""The gateway for HTCondor's own clients"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "GATEWAY_CLIENT_CONFIG",
        Kind.PATH,
        "$(LOCAL_DIR)/htcondor-clients.conf",
        "The configuration file that the gateway writes. Point CONDOR_CONFIG at it.",
    ),
    Knob(
        "GATEWAY_PORT",
        Kind.INTEGER,
        "0",
        "Its port on NETWORK_INTERFACE and on loopback. With 0 it keeps a free one, if it can.",
    ),
)
