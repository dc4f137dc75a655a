"""mc_qedit: change the attributes of queued jobs."""

from itertools import takewhile

from minicondor.classad import ClassAd, ClassAdException, ExprTree
from minicondor.classad.unparser import is_plain_name
from minicondor.errors import MinicondorError
from minicondor.htcondor.selection import all_of, as_constraint, from_ids, is_id
from minicondor.model.jobs import id_of
from minicondor.tools.cli import Arguments, Command, Flag, UsageError, warn
from minicondor.tools.sources import SCHEDD_FLAGS, ads_in_file, chosen_schedd
from minicondor.wire.queue import EditJobs, Outcome, QueryJobs, Selection
from minicondor.words import did_you_mean, split_list

COMMAND = Command(
    "mc_qedit",
    usage="[FLAG ...] {CLUSTER | CLUSTER.PROC ... | OWNER} {NAME VALUE | NAME=VALUE} ...",
    summary="Set attributes of queued jobs. A value is an expression, so quote a string twice.",
    flags=[
        Flag("c|onstraint", "the jobs for which EXPR is true", takes="EXPR"),
        Flag("o|wner", "this user's jobs", takes="OWNER"),
        Flag("j|obids", "these clusters and jobs", takes="ID,ID,..."),
        Flag("edits", "set the attributes of the ad in a file", takes="FILE", modifiers="FORM"),
        Flag("dry|-run", "only count the jobs that would be changed"),
        Flag("forward", "pass the change on to running jobs (the default)"),
        *SCHEDD_FLAGS,
    ],
    unsupported="debug",
    epilogue="""Example: mc_qedit 12.0 RequestMemory 2048 Label '"second try"'""",
)


@COMMAND.main
def main(args: Arguments) -> None:
    selection, words = _jobs_and_edits(args)
    changes = _changes(args, words)
    schedd = chosen_schedd(args).peer
    for job in schedd.ads(QueryJobs(selection, limit=1))[0]:
        for name in changes:
            if name not in job and (hint := did_you_mean(name, [*job])):
                warn(f"the job has no attribute {name}, so this adds one{hint}")
    # Look first, because a mistyped id must leave the other jobs as they were.
    if len(selection.jobs) > 1 or "dry-run" in args:
        listed, _ = schedd.ads(QueryJobs(selection, ["ClusterId", "ProcId"]))
        found = set(map(id_of, listed))
        missing = [job for job in selection.jobs if job not in found]
        if missing and selection.constraint is None:
            raise MinicondorError(f"Job {missing[0]} not found. No attributes were set.")
    if "dry-run" in args:
        verb, totals = "Can Set", {Outcome.SUCCESS: len(found)}
    else:
        verb, totals = "Set", schedd.call(EditJobs(selection, changes)).totals
    if not (count := totals.get(Outcome.SUCCESS)):
        denied = totals.get(Outcome.PERMISSION_DENIED)
        why = "Another user owns the jobs with" if denied else "No job in the queue has"
        raise MinicondorError(f"{why} {as_constraint(selection)}. No attributes were set.")
    for name in changes:
        print(f'{verb} attribute "{name}" for {count} matching jobs.')


def _jobs_and_edits(args: Arguments) -> tuple[Selection, list[str]]:
    ids = list(takewhile(is_id, args.words))
    words, owners = args.words[len(ids) :], args.values("owner")
    ids += split_list(" ".join(args.values("jobids")))
    if not (ids or owners or "constraint" in args):
        if not words:
            raise UsageError("name the jobs, or give -constraint")
        owners, words = words[:1], words[1:]
    selection = from_ids(ids)
    owned = as_constraint(Selection(owners=owners))
    selection.constraint = all_of([*args.values("constraint"), owned])
    return selection, words


def _changes(args: Arguments, words: list[str]) -> ClassAd:
    changes = ClassAd()
    for ad in ads_in_file(args, "edits"):
        changes.update(ad)
    pending = iter(words)
    for word in pending:
        name, equals, text = word.partition("=")
        name, value = name.strip(), text if equals else next(pending, None)
        if not is_plain_name(name):
            raise UsageError(f"{name!r} is not an attribute name")
        if value is None:
            raise UsageError(f"{name} must be followed by its new value")
        if attribute := _attribute_of_command(name):
            warn(f"{name} is a submit command; the attribute that it sets is {attribute}")
        try:
            changes[name] = ExprTree(value)
        except ClassAdException as error:
            raise MinicondorError(
                f"The value for {name} is not an expression: {error}\n"
                f"A string needs double quotes inside the shell's: '\"like this\"'"
            ) from None
    if not changes:
        raise UsageError("name the jobs, then an attribute and its new value")
    return changes


def _attribute_of_command(name: str) -> str | None:
    if "_" not in name:  # spares most edits a slow import
        return None
    from minicondor.submit.commands import COMMANDS

    return next((each.attribute for each in COMMANDS if each.name == name.lower()), None)
