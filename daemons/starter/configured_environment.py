"""The variables that tell a job which items of each resource it has."""

import re

from minicondor.classad import ClassAd
from minicondor.config import Config

_RULE = re.compile(r"(\w+)(?:=/([^/]*)/([^/]*)/)?")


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
