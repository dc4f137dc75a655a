"""The variables that the administrator gives to every job."""

import re

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.arguments import QuotingError
from minicondor.model.environment import split_either_environment

_RULE = re.compile(r"(\w+)(?:=/([^/]*)/([^/]*)/)?")


def default_environment(config: Config) -> dict[str, str]:
    """The job's own `environment` overrides these."""
    knob = "STARTER_JOB_ENVIRONMENT"
    try:
        return split_either_environment(config.text(knob))
    except QuotingError as error:
        raise config.error(knob, f"in {knob}, {error}") from None


def assigned_environment(config: Config, slot: ClassAd) -> dict[str, str]:
    """Which items of each named resource the slot holds."""
    variables = {}
    for resource in slot.text("MachineResources", "").split():
        if assigned := slot.text(f"Assigned{resource}", ""):
            variables[f"_CONDOR_Assigned{resource}"] = assigned
        for rule in config.text(knob := f"ENVIRONMENT_FOR_Assigned{resource}").split():
            try:
                if not (found := _RULE.fullmatch(rule)):
                    raise re.error("write NAME or NAME=/pattern/replacement/")
                ids = [
                    re.sub(found[2] or "", found[3] or "", id, count=1)
                    for id in filter(None, assigned.split(","))
                ]
            except re.error as error:
                raise config.error(knob, f"{knob} has the rule {rule!r}: {error}") from None
            unassigned = config.text(f"ENVIRONMENT_VALUE_FOR_UnAssigned{resource}")
            variables[found[1]] = ",".join(ids) or unassigned
    return variables
