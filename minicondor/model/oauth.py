"""How a job's ad names the stored credentials that it needs."""

import re
from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.errors import MinicondorError
from minicondor.words import split_list

SERVICES_NEEDED = "OAuthServicesNeeded"
"""As in HTCondor, a list of `SERVICE` and `SERVICE*HANDLE`."""
PERMISSIONS_NEEDED = "OAuthPermissionsNeeded"
"""JSON: the scopes and the audience that the job asks for, by each credential's name."""
MAX_CREDENTIALS = 100
"""Of one user."""
_WORD = re.compile(r"[A-Za-z0-9][\w-]{0,63}", re.ASCII)


class CredentialName(NamedTuple):
    service: str
    handle: str = ""

    def checked(self) -> "CredentialName":
        """Only a checked name may become part of a path."""
        for word in (self.service, self.handle or self.service):
            if not _WORD.fullmatch(word):
                rule = "use up to 64 letters, digits, hyphens and underscores"
                raise MinicondorError(f"{word[:80]!r} cannot name a service or a handle; {rule}")
        return self

    def __str__(self) -> str:
        """A job finds the credential in `$_CONDOR_CREDS`, under this name and `.use`."""
        return "_".join(filter(None, self))

    @property
    def store_command(self) -> str:
        handle = f" -H {self.handle}" if self.handle else ""
        return f"mc_store_cred add-oauth -s {self.service}{handle} -i FILE"


class Permissions(NamedTuple):
    scopes: tuple[str, ...] = ()
    audience: str = ""

    @classmethod
    def parse(cls, scopes: str | None, audience: str | None) -> "Permissions":
        return cls(tuple(sorted(set(split_list(scopes or "")))), audience or "")

    def is_met_by(self, stored: "Permissions") -> bool:
        """More than was asked for does not meet it: a job that asks to read must not write."""
        return self.scopes in ((), stored.scopes) and self.audience in ("", stored.audience)

    def __str__(self) -> str:
        """As flags of `mc_store_cred`."""
        flags = {"-S": ",".join(self.scopes), "-A": self.audience}
        return " ".join(f"{flag} {text}" for flag, text in flags.items() if text)


def credentials_needed(job: ClassAd) -> list[CredentialName]:
    words = dict.fromkeys(split_list(job.text(SERVICES_NEEDED, "")))
    if len(words) > MAX_CREDENTIALS:
        raise MinicondorError(f"a job can use at most {MAX_CREDENTIALS} credentials")
    return [CredentialName(*word.split("*", 1)).checked() for word in words]
