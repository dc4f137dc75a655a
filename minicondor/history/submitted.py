"""A job's ad without what its runs added."""

import itertools

from minicondor.classad import ClassAd

_RESET_TEXT = """
    CommittedSlotTime CommittedSuspensionTime CommittedTime CumulativeRemoteSysCpu
    CumulativeRemoteUserCpu CumulativeSlotTime CumulativeSuspensionTime CurrentHosts ExitBySignal
    ExitStatus ImageSize LastSuspensionTime NumCkpts NumJobCompletions NumJobStarts NumRestarts
    NumSystemHolds RemoteSysCpu RemoteUserCpu RemoteWallClockTime TotalSuspensions
"""
_RESET = frozenset(_RESET_TEXT.lower().split())
"""Submission gives these a first value, and runs change it."""


def as_submitted(own: ClassAd, cluster: ClassAd) -> ClassAd:
    """Later edits of the attributes that it was submitted with are kept.

    An ad keeps its attributes in the order in which they were first set, and GlobalJobId is the
    first that the schedd adds. So no list is needed of all that a run may add.
    """
    submitted = set(itertools.takewhile("GlobalJobId".__ne__, own))
    kept = [n for n in own if (n in submitted or n in cluster) and n.lower() not in _RESET]
    return own.project(kept).chained_to(cluster).copy()
