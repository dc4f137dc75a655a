"""Who may change which job."""

from minicondor.config import Config
from minicondor.security.levels import Principal

from ..core.host import Host
from .job import Job


class Rights:
    def __init__(self, host: Host, config: Config) -> None:
        domain = config.text("UID_DOMAIN")
        names = [host.accounts.own.name, *config.words("QUEUE_SUPER_USERS")]
        self._superusers = {name if "@" in name else f"{name}@{domain}" for name in names}

    def is_superuser(self, user: Principal) -> bool:
        return user.name in self._superusers

    def may_change(self, user: Principal, job: Job) -> bool:
        return job.ad.text("User") == user.name or self.is_superuser(user)
