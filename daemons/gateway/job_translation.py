"""Translating a job from HTCondor's clients for this pool. `condor_dagman` becomes our DAGMan."""

import os
import sys

from minicondor.classad import ClassAd, ExprTree
from minicondor.config import Config
from minicondor.dag.dagman_arguments import python_arguments, read_arguments
from minicondor.dag.submission import JOB_VARIABLE, ON_EXIT_REMOVE
from minicondor.model.arguments import job_arguments, join_words
from minicondor.model.cluster import Cluster, check_can_spool
from minicondor.model.environment import job_environment, join_environment
from minicondor.model.jobs import HoldCode, Universe
from minicondor.submit.commands import REFUSED, UNSUPPORTED
from minicondor.wire.message import Cause, Refused

_THROTTLES = {
    "max_materialize": "JobMaterializeLimit",
    "max_idle": "JobMaterializeMaxIdle",
    "materialize_max_idle": "JobMaterializeMaxIdle",
}

# Most attributes are named like the command that sets them.
_ATTRIBUTES = {command: command.replace("_", "") for command in UNSUPPORTED} | {
    "log_xml": "UserLogUseXML",
    "stream_input": "StreamIn",
}
DAGMAN = "condor_dagman"


def capabilities(subsystem: str) -> ClassAd:
    """`condor_submit` is told to expand every job itself, which is exact. It would then drop the
    throttles, unless they were announced as commands of our own."""
    if subsystem == "SUBMIT":
        own = dict.fromkeys(_THROTTLES, 1)
        return ClassAd({"LateMaterialize": False, "ExtendedSubmitCommands": own})
    return ClassAd({"LateMaterialize": True, "LateMaterializeVersion": 2})


def translate(cluster: Cluster, config: Config, *, is_remote: bool) -> list[str]:
    """Change the ads as needed, or refuse them. The result is what to warn the user of."""
    ad = cluster.ad
    for command, attribute in _THROTTLES.items():
        if command in ad:
            ad[attribute] = ad.pop(command)
    if ad.integer("HoldReasonCode") == HoldCode.SPOOLING_INPUT:
        _prepare_for_spooling(cluster, is_remote=is_remote)
    if runs_dagman(ad):
        use_our_dagman(cluster, config)
    used = [command for command in sorted(UNSUPPORTED) if _uses(ad, command)]
    if refused := [command for command in used if command in REFUSED]:
        raise Refused(Cause.INVALID, f"minicondor does not support {refused[0]}")
    return [f"minicondor does not support {command}, so it has no effect" for command in used]


def _prepare_for_spooling(cluster: Cluster, *, is_remote: bool) -> None:
    """The schedd cannot reach a remote client's log, so it keeps one for `retrieve` to bring."""
    check_can_spool(cluster.ad)
    for ad in (cluster.ad, *cluster.procs) if is_remote else ():
        if "UserLog" in ad:
            ad["SUBMIT_UserLog"] = ad.pop("UserLog")


def _uses(ad: ClassAd, command: str) -> bool:
    return command in _ATTRIBUTES and ad.get(_ATTRIBUTES[command], False) is not False


def runs_dagman(ad: ClassAd) -> bool:
    is_scheduler_universe = ad.integer("JobUniverse") == Universe.SCHEDULER
    return is_scheduler_universe and os.path.basename(ad.text("Cmd", "")) == DAGMAN


def use_our_dagman(cluster: Cluster, config: Config) -> None:
    ad, environment = cluster.ad, job_environment(cluster.ad)
    options = read_arguments(job_arguments(ad))
    config_file = environment.pop("_CONDOR_DAGMAN_CONFIG_FILE", "")  # or sub-DAGs would inherit it
    options = options._replace(config=options.config or config_file)
    environment[JOB_VARIABLE] = str(cluster.id)
    environment["MINICONDOR_POOL"] = str(config.path("MINICONDOR_POOL"))
    for name in ("Args", "Env"):
        ad.pop(name, None)
    ad.update(Cmd=sys.executable, Arguments=join_words(python_arguments(options)))
    ad.update(Environment=join_environment(environment), OnExitRemove=ExprTree(ON_EXIT_REMOVE))
    ad.setdefault("JobDescription", f"dagman {' '.join(options.dag)}")
    ad.setdefault("JobBatchName", f"{os.path.basename(options.dag[0])}+{cluster.id}")
