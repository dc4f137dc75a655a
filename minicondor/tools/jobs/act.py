"""mc_rm, mc_hold, mc_release, mc_suspend, mc_continue and mc_vacate_job."""

import sys
from collections import Counter
from typing import NamedTuple

from minicondor.htcondor.daemon_client import DaemonClient
from minicondor.htcondor.selection import all_of, as_constraint, from_words
from minicondor.tools.cli import Arguments, Command, Flag, Main, UsageError
from minicondor.tools.sources import SCHEDD_FLAGS, chosen_schedd
from minicondor.wire.queue import Action, ActOnJobs, Outcome, Outcomes, Selection


class Wording(NamedTuple):
    verb: str
    done: str
    bad_status: str  # said of a job whose status does not allow the action


_WORDINGS = {
    Action.REMOVE: Wording("remove", "marked for removal", "cannot be removed now"),
    Action.FORCE_REMOVE: Wording(
        "remove",
        "removed locally (remote state unknown)",
        "not in `X' state to be forcibly removed",
    ),
    Action.HOLD: Wording("hold", "held", "has ended and cannot be held"),
    Action.RELEASE: Wording("release", "released", "not held to be released"),
    Action.SUSPEND: Wording("suspend", "suspended", "not running to be suspended"),
    Action.CONTINUE: Wording("continue", "continued", "not suspended to be continued"),
    Action.VACATE: Wording("vacate", "vacated", "not running to be vacated"),
    Action.VACATE_FAST: Wording("fast-vacate", "fast-vacated", "not running to be fast-vacated"),
}
_VARIANTS = {"forcex": Action.FORCE_REMOVE, "fast": Action.VACATE_FAST}
_REASON = Flag("r|eason", "say why, in the job's ad and log", takes="TEXT")


class Request(NamedTuple):
    """The action of one command line. It is sent for the job ids, then for the other selections."""

    schedd: DaemonClient
    action: Action
    args: Arguments

    @property
    def wording(self) -> Wording:
        usual = _WORDINGS[self.action]
        return usual._replace(done=usual.done + " after file transfer" * ("transfer" in self.args))

    def on_jobs(self, selection: Selection) -> bool:
        wording = self.wording
        outcomes = self._send(selection)
        among = " among the held" if "held" in self.args else ""
        for job, outcome in outcomes.named:
            message = {
                Outcome.SUCCESS: f"Job {job} {wording.done}",
                Outcome.NOT_FOUND: f"Job {job} not found{among}",
                Outcome.BAD_STATUS: f"Job {job} {wording.bad_status}",
                Outcome.ALREADY_DONE: f"Job {job} already {wording.done}",
                Outcome.PERMISSION_DENIED: f"Permission denied to {wording.verb} job {job}",
                Outcome.LIMIT_EXCEEDED: f"Job {job} has used up its SYSTEM_MAX_RELEASES",
            }[outcome]
            print(message, file=sys.stdout if outcome is Outcome.SUCCESS else sys.stderr)
        return bool(outcomes.totals.get(Outcome.SUCCESS))

    def on_group(self, selection: Selection) -> bool:
        wording, which = self.wording, _describe(selection)
        totals, jobs = self._send(selection).totals, "held jobs" if "held" in self.args else "jobs"
        if totals.get(Outcome.SUCCESS):
            print(f"All {jobs}{which} have been {wording.done}")
            return True
        if "all" in self.args and self.action is Action.REMOVE and not any(totals.values()):
            print(f"There are no {jobs} in the queue", file=sys.stderr)
            return True
        why = [f"{count} {outcome}" for outcome, count in totals.items() if count]
        detail = f": {', '.join(why)}" if why else ""
        print(f"Couldn't find/{wording.verb} all {jobs}{which}{detail}", file=sys.stderr)
        return False

    def _send(self, selection: Selection) -> Outcomes:
        reason, subcode = self.args.value("reason"), self.args.integer("subcode") or 0
        if "held" in self.args:
            constraint = all_of([selection.constraint, "JobStatus == 5"])
            selection = Selection(selection.jobs, selection.clusters, selection.owners, constraint)
        request = ActOnJobs(self.action, selection, reason, subcode, "transfer" in self.args)
        outcomes = self.schedd.call(request)
        if "totals" in self.args:
            n = Counter(outcomes.totals)
            print(
                f"{n[Outcome.SUCCESS]} Succeeded, 0 Failed, {n[Outcome.NOT_FOUND]} Not Found, "
                f"{n[Outcome.BAD_STATUS]} Bad Status, {n[Outcome.ALREADY_DONE]} Already Done, "
                f"{n[Outcome.PERMISSION_DENIED]} Permission Denied"
            )
        return outcomes


def _describe(group: Selection) -> str:
    if group.constraint is None and len(group.clusters) + len(group.owners) == 1:
        return (
            f" in cluster {group.clusters[0]}"
            if group.clusters
            else f' of user "{group.owners[0]}"'
        )
    constraint = as_constraint(group)
    return "" if constraint is None else f" matching constraint ({constraint})"


def _act(action: Action, args: Arguments) -> int:
    named = from_words(args.words, args.values("constraint"))
    if "all" in args and named != Selection():
        raise UsageError("-all cannot go with job ids, owners or a constraint")
    if "all" not in args and "held" not in args and named == Selection():
        raise UsageError("name the jobs, or give -constraint or -all")
    action = next((variant for flag, variant in _VARIANTS.items() if flag in args), action)
    request = Request(chosen_schedd(args).peer, action, args)
    group = Selection([], named.clusters, named.owners, named.constraint)
    succeeded = []
    if named.jobs:
        if named.constraint:
            print("Warning: -constraint adds to the jobs named by id", file=sys.stderr)
        succeeded.append(request.on_jobs(Selection(named.jobs)))
    if not named.jobs or group != Selection():
        succeeded.append(request.on_group(group))
    return 0 if all(succeeded) else 1


def _tool(name: str, action: Action, summary: str, *flags: Flag) -> Main:
    command = Command(
        name,
        usage="[FLAG ...] [CLUSTER | CLUSTER.PROC | OWNER ...]",
        summary=summary,
        flags=[
            Flag("c|onstraint", "the jobs for which EXPR is true", takes="EXPR"),
            Flag("a|ll", "all the jobs that you may change"),
            *flags,
            Flag("t|otals", "also count the outcomes"),
            *SCHEDD_FLAGS,
        ],
        unsupported="debug long",
    )
    return command.main(lambda args: _act(action, args))


rm_main = _tool(
    "mc_rm",
    Action.REMOVE,
    "Remove jobs from the queue, stopping those that run.",
    _REASON,
    Flag("tr|ansfer", "have running jobs send back their outputs so far"),
    Flag("held hold", "only those of them that are held"),
    Flag("f|orcex", "drop jobs that are already removed (X) but still in the queue"),
)
hold_main = _tool(
    "mc_hold",
    Action.HOLD,
    "Keep jobs from running until they are released, stopping those that run.",
    _REASON,
    Flag("s|ubcode", "set HoldReasonSubCode", takes="N"),
)
release_main = _tool("mc_release", Action.RELEASE, "Let held jobs run again.", _REASON)
suspend_main = _tool("mc_suspend", Action.SUSPEND, "Freeze running jobs on their slots.")
continue_main = _tool("mc_continue", Action.CONTINUE, "Let suspended jobs go on.")
vacate_job_main = _tool(
    "mc_vacate_job",
    Action.VACATE,
    "Stop running jobs and put them back in the queue.",
    Flag("f|ast", "kill them at once, without their kill signal first"),
)
