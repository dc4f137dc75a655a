"""The name that a job's usage is charged to, and the accounting group that it lies within."""

from collections.abc import Iterable

from minicondor.classad import ClassAd

NO_GROUP = ""


def submitter_of(job: ClassAd) -> str:
    user = job.text("User", "")
    group = job.text("AccountingGroup")
    return f"{group}@{user.partition('@')[2]}" if group else user


def group_of(submitter: str, groups: Iterable[str]) -> str:
    """The innermost group that a name such as `physics.theory.alice@site` lies within."""
    name = submitter.partition("@")[0].lower() + "."
    within = (group for group in groups if name.startswith(group.lower() + "."))
    return max(within, key=len, default=NO_GROUP)
