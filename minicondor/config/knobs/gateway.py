"""The gateway for HTCondor's own clients"""

from minicondor.config.knob import Kind, Knob

KNOBS = (
    Knob(
        "GATEWAY_CLIENT_CONFIG",
        Kind.PATH,
        "$(LOCAL_DIR)/htcondor-clients.conf",
        "The file that the gateway writes for CONDOR_CONFIG to name.",
    ),
)
