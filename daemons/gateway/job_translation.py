"""What a job from one of HTCondor's clients needs before it can run in this pool."""

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.cluster import Cluster
from minicondor.model.jobs import HoldCode
from minicondor.submit.commands import REFUSED, UNSUPPORTED
from minicondor.wire.message import Cause, Refused

from .dags import runs_dagman, use_our_dagman

_THROTTLES = {
    "max_materialize": "JobMaterializeLimit",
    "max_idle": "JobMaterializeMaxIdle",
    "materialize_max_idle": "JobMaterializeMaxIdle",
}
CAPABILITIES = ClassAd(
    {"LateMaterialize": False, "ExtendedSubmitCommands": dict.fromkeys(_THROTTLES, 1)}
)
"""We take no submit file to expand later. `condor_submit` then sends every job, and would drop
the throttles unless they were announced as commands of our own."""

# Most attributes are named like the command that sets them. Every job has an ImageSize.
_ATTRIBUTES = {command: command.replace("_", "") for command in UNSUPPORTED - {"image_size"}} | {
    "log_xml": "UserLogUseXML",
    "manifest": "ManifestDesired",
    "match_list_length": "LastMatchListLength",
    "noop_job": "IsNoopJob",
    "stream_input": "StreamIn",
    "use_oauth_services": "OAuthServicesNeeded",
}


def adopt(cluster: Cluster, config: Config) -> list[str]:
    """Change the ads as needed, or refuse them. The result is what to warn the user of."""
    ad = cluster.ad
    if ad.integer("HoldReasonCode") == HoldCode.SPOOLING_INPUT:
        raise Refused(Cause.INVALID, "minicondor's gateway does not spool; submit without that")
    for command, attribute in _THROTTLES.items():
        if command in ad:
            ad[attribute] = ad.pop(command)
    if runs_dagman(ad):
        use_our_dagman(cluster, config)
    used = [command for command in sorted(UNSUPPORTED) if _uses(ad, command)]
    if refused := [command for command in used if command in REFUSED]:
        raise Refused(Cause.INVALID, f"minicondor does not support {refused[0]}")
    return [f"minicondor does not support {command}, so it has no effect" for command in used]


def _uses(ad: ClassAd, command: str) -> bool:
    return command in _ATTRIBUTES and ad.get(_ATTRIBUTES[command], False) is not False
