"""The gateway for HTCondor's own clients"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "GATEWAY_CLIENT_CONFIG",
        Kind.PATH,
        "$(LOCAL_DIR)/htcondor-clients.conf",
        "The configuration file that the gateway writes. Point CONDOR_CONFIG at it.",
    ),
)
