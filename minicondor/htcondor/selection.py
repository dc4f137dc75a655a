"""The ways in which people name jobs, as the Selection that a schedd takes."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from minicondor.classad import ClassAd, ClassAdException, ExprTree, quote
from minicondor.errors import MinicondorError
from minicondor.model.jobs import JobId
from minicondor.wire.queue import Selection

JobSpec: TypeAlias = int | str | ExprTree | JobId | Iterable[str]

_ID = re.compile(r"([0-9]{1,18})(?:\.([0-9]{1,18}))?")


class BadJobSpec(MinicondorError, ValueError):
    """It names no jobs."""


def is_id(word: str) -> bool:
    """Whether the word is `CLUSTER` or `CLUSTER.PROC`."""
    return _ID.fullmatch(word) is not None


def one_job(word: str) -> JobId:
    """A cluster alone stands for its first job."""
    selection = from_ids([word])
    return selection.jobs[0] if selection.jobs else JobId(selection.clusters[0], 0)


def from_ids(words: Sequence[str]) -> Selection:
    for word in words:
        if not is_id(word):
            raise BadJobSpec(f"{word!r} is not a job id such as 12.0 or a cluster such as 12")
    return from_words(words)


def from_words(words: Iterable[str], constraints: Iterable[str] = ()) -> Selection:
    """Each word is a cluster, a job or an owner."""
    selection = Selection(constraint=all_of(constraints))
    for word in dict.fromkeys(words):
        if not is_id(word):
            selection.owners.append(word)
        elif "." in word:
            selection.jobs.append(JobId.parse(word))
        else:
            selection.clusters.append(int(word))
    return selection


def select(spec: JobSpec) -> Selection:
    """An id, a list of ids, or a constraint. An empty one matches no job."""
    if isinstance(spec, ExprTree | bool) or (isinstance(spec, str) and not is_id(spec.strip())):
        try:
            ExprTree(constraint := str(spec).strip() or "false")
        except ClassAdException as error:
            raise BadJobSpec(f"this is neither a job id nor a constraint: {error}") from None
        return Selection(constraint=constraint)
    words = [str(spec).strip()] if isinstance(spec, int | str | JobId) else list(map(str, spec))
    return from_ids(words) if words else Selection(constraint="false")


def stop_at(since: int | str | ExprTree) -> str:
    """The expression that ends a scan of the history."""
    return as_constraint(select(since)) or "false"


def text_of(constraint: str | ExprTree | None) -> str | None:
    return None if constraint is None else str(constraint).strip() or None


def name_or_host(name: str) -> str:
    """The constraint for a daemon or slot of this name, or on this host."""
    return f"Name == {quote(name)} || Machine == {quote(name)}"


def all_of(constraints: Iterable[str | None]) -> str | None:
    clauses = [clause for clause in constraints if clause is not None]
    if len(clauses) > 1:
        return " && ".join(f"({clause})" for clause in clauses)
    return clauses[0] if clauses else None


def as_constraint(selection: Selection, *alternatives: str) -> str | None:
    """One expression for the selection, with `alternatives` beside the jobs that it names."""
    named = [
        *(f"ClusterId == {job.cluster} && ProcId == {job.proc}" for job in selection.jobs),
        *(f"ClusterId == {cluster}" for cluster in selection.clusters),
        *(f"Owner == {quote(owner)}" for owner in selection.owners),
        *alternatives,
    ]
    return all_of([selection.constraint, " || ".join(named) or None])


def matcher(selection: Selection) -> Callable[[ClassAd], bool]:
    """For ads that come from a file, which no schedd has chosen among."""
    return ExprTree(as_constraint(selection) or "true").holds
