"""What the pool does to each job before it is queued: transforms, then submit requirements."""

import re

from minicondor.classad import ClassAd, ClassAdException, ExprTree, World
from minicondor.config import Config
from minicondor.macros.source import SourceError
from minicondor.wire.message import Cause, Refused

from .mail import trouble_with_mail
from .transforms import Transform


class Admission:
    def __init__(self, config: Config, world: World, schedd: ClassAd) -> None:
        self._config = config
        self._world = world
        self._schedd = schedd
        names = config.words("JOB_TRANSFORM_NAMES")
        self._transforms = [Transform(config, name, world) for name in names]
        self._requirements: dict[str, ExprTree] = {}
        for name in config.words("SUBMIT_REQUIREMENT_NAMES"):
            knob = f"SUBMIT_REQUIREMENT_{name}"
            if (rule := config.expression(knob)) is None:
                raise config.error("SUBMIT_REQUIREMENT_NAMES", f"{knob} is named, but not defined")
            self._requirements[knob] = rule

    def admit(self, job: ClassAd) -> list[str]:
        """Rewrite the job, and refuse it or give the warnings that it earns."""
        for transform in self._transforms:
            try:
                transform.apply(job)
            except (SourceError, ClassAdException, re.error) as error:
                text = f"nothing was queued: the pool's {transform.knob} fails on this job: {error}"
                raise Refused(Cause.INVALID, text) from None
        warnings = []
        for knob, rule in self._requirements.items():
            if not rule.holds(self._schedd, job, world=self._world):
                warnings.append(self._reason(knob, job))
                if not self._config.boolean(f"{knob}_IS_WARNING", False):
                    raise Refused(Cause.INVALID, f"nothing was queued: {warnings[-1]}")
        is_first = job["ProcId"] == 0  # looking for the mail program is too slow to do for each
        if (
            is_first
            and job.integer("JobNotification")
            and (why := trouble_with_mail(self._config, job))
        ):
            warnings.append(why)
        return warnings

    def _reason(self, knob: str, job: ClassAd) -> str:
        rule = self._config.expression(f"{knob}_REASON")
        given = None if rule is None else rule.eval(self._schedd, job, world=self._world)
        if given and isinstance(given, str):
            return given
        return f"the job does not meet the pool's {knob}, which is {self._requirements[knob]}"
