"""What the events of the whole queue do."""

from . import events
from .transaction import Transaction


def add_cluster(tx: Transaction, event: events.AddCluster) -> None:
    tx.state.clusters[event.cluster.id] = event.cluster
    for key, amount in event.counts.items():
        tx.state.counts.add(key, amount)
    tx.open_cluster(event.cluster)


def index_jobs(tx: Transaction, event: events.IndexJobs) -> None:
    for job in filter(None, map(tx.state.job, event.jobs)):
        if event.again:
            tx.state.autoclusters.discard(job)
        tx.index(job)


def deferrals_due(tx: Transaction, event: events.DeferralsDue) -> None:
    index_jobs(tx, events.IndexJobs(list(tx.state.deferrals.pop_due(tx.now))))
    tx.events += map(events.CheckPolicy, tx.state.deadlines.pop_due(tx.now))


def significant_attributes(tx: Transaction, event: events.SignificantAttributes) -> None:
    tx.state.autoclusters.make_significant(event.names)


def check_policy(tx: Transaction, event: events.CheckPolicy) -> None:
    if (job := tx.state.job(event.job)) and not job.follows_first_proc:
        if tx.state.may_leave(job):
            tx.open_job(job)  # the commit moves it to the history
        elif verdict := tx.state.policy.periodic(job):
            tx.events.append(verdict)
