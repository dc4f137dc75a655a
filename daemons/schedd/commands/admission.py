"""What the pool does to each job before it is queued: transforms, then submit requirements."""

import re

from minicondor.classad import ClassAd, ClassAdException, ExprTree, World
from minicondor.config import Config
from minicondor.macros.source import SourceError
from minicondor.wire.message import Cause, Refused

from ...service.transforms import Transform
from ..store.mail import why_no_mail
from .accounting import ACCOUNTING_ATTRIBUTES, why_forbidden

_ACCOUNTING_KEYS = {name.lower() for name in ACCOUNTING_ATTRIBUTES}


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

    def admit(self, job: ClassAd, *, by_superuser: bool) -> list[str]:
        """Rewrite the job, and refuse it or give the warnings that it earns."""
        if by_superuser:
            self._transform(job)
        else:
            submitted = job.copy() if self._transforms else job
            self._transform(job)
            self._check_accounting(job, submitted)
        warnings = []
        for knob, rule in self._requirements.items():
            if not rule.holds(self._schedd, job, world=self._world):
                warnings.append(self._reason(knob, job))
                if not self._config.boolean(f"{knob}_IS_WARNING", False):
                    raise Refused(Cause.INVALID, f"nothing was queued: {warnings[-1]}")
        is_first = job["ProcId"] == 0  # looking for the mail program is too slow to do for each
        if is_first and job.integer("JobNotification") and (why := why_no_mail(self._config, job)):
            warnings.append(why)
        return warnings

    def _transform(self, job: ClassAd) -> None:
        for transform in self._transforms:
            try:
                transform.apply(job)
            except (SourceError, ClassAdException, re.error) as error:
                text = f"nothing was queued: the pool's {transform.knob} fails on this job: {error}"
                raise Refused(Cause.INVALID, text) from None

    def _check_accounting(self, job: ClassAd, submitted: ClassAd) -> None:
        """Whatever the transforms would give the job if it named no account is allowed too."""
        owner, assigned = job.text("Owner", ""), None
        for name in ACCOUNTING_ATTRIBUTES:
            if why := why_forbidden(self._config, owner, job, name):
                if assigned is None:
                    assigned = submitted.project(
                        [each for each in submitted if each.lower() not in _ACCOUNTING_KEYS]
                    )
                    self._transform(assigned)
                if assigned.fingerprint([name.lower()]) != job.fingerprint([name.lower()]):
                    raise Refused(Cause.PERMISSION, f"nothing was queued: {why}")

    def _reason(self, knob: str, job: ClassAd) -> str:
        rule = self._config.expression(f"{knob}_REASON")
        given = None if rule is None else rule.eval(self._schedd, job, world=self._world)
        if given and isinstance(given, str):
            return given
        return f"the job does not meet the pool's {knob}, which is {self._requirements[knob]}"
