"""Who may see and change which job."""

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.security.authorization import sees_all_jobs
from minicondor.security.levels import Principal
from minicondor.wire.message import Cause, Refused

from ...host.interface import Host
from ..state.records import Job


class Rights:
    def __init__(self, host: Host, config: Config) -> None:
        domain = config.text("UID_DOMAIN")
        names = config.words("QUEUE_SUPER_USERS")
        if config.boolean("PERSONAL_CONDOR_IS_SUPER_USER"):
            names.append(host.accounts.own.name)
        self._superusers = {name if "@" in name else f"{name}@{domain}" for name in names}
        self._accounts = host.accounts
        self._domain = domain
        self._config = config
        self._public = config.words("QUEUE_PUBLIC_ATTRS")

    def is_superuser(self, user: Principal) -> bool:
        return user.name in self._superusers

    def check_may_submit(self, user: Principal) -> None:
        own = self._accounts.own
        if user.name != f"{user.user}@{self._domain}" or not self._accounts.find(user.user):
            text = f"{user.name} has no account on this schedd's host, in the domain {self._domain}"
            raise Refused(Cause.PERMISSION, text)
        if user.user != own.name and own.uid != 0:
            text = f"only {own.name} may submit here; a pool for many users is started by root"
            raise Refused(Cause.PERMISSION, text)

    def may_change(self, user: Principal, job: Job) -> bool:
        return job.ad.text("User") == user.name or self.is_superuser(user)

    def view(self, user: Principal, ad: ClassAd) -> ClassAd:
        """What the user may see of a job. Their constraints see no more, or they could guess it."""
        whole = self.sees_all(user) or ad.text("User") == user.name
        return ad if whole else ad.project(self._public)

    def sees_all(self, user: Principal) -> bool:
        return self.is_superuser(user) or sees_all_jobs(user, self._config)
