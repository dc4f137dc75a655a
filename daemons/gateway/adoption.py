"""Where the jobs that HTCondor's clients describe need to differ, to run in this pool."""

from minicondor.config import Config
from minicondor.model.cluster import Cluster
from minicondor.model.jobs import HoldCode
from minicondor.wire.message import Cause, Refused

CAPABILITIES = {"LateMaterialize": False}


def adopt(cluster: Cluster, config: Config) -> list[str]:
    """Change the ads as needed, or refuse them. The result is what to warn the user of."""
    ad = cluster.ad
    if ad.integer("HoldReasonCode") == HoldCode.SPOOLING_INPUT:
        raise Refused(Cause.INVALID, "minicondor's gateway does not spool; submit without that")
    return []
