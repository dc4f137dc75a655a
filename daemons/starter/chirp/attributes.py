"""Chirp requests about the job's ad and its log."""

import fnmatch
import os
import re

from minicondor.classad import ClassAd, ClassAdException, ExprTree
from minicondor.config import Config
from minicondor.wire.chirp import ChirpError, Code
from minicondor.wire.codec import to_json
from minicondor.wire.runs import MAX_AD_SIZE, PROTECTED_FROM_RUNS, Milestone

from ...host.interface import Log
from ..run import Run

VERBS = ("get_job_attr", "set_job_attr", "get_job_attr_delayed", "set_job_attr_delayed", "ulog")
OUTSIDE_THE_PREFIX = 1
MAX_DELAYED_VALUE_BYTES = 993
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def answer(run: Run, verb: str, words: list[str], config: Config, log: Log) -> tuple[int, bytes]:
    delayed = verb.endswith("_delayed")
    if not (delayed or run.ad.boolean("WantRemoteUpdates") or run.ad.boolean("WantIOProxy")):
        raise ChirpError(Code.INVALID_REQUEST)
    if verb == "ulog":
        run.reporter.update(Milestone.REMARK, text=" ".join(words))
        return 0, b""
    name, text = (words[0] if words else ""), " ".join(words[1:])
    if not _NAME.fullmatch(name):
        raise ChirpError(Code.INVALID_REQUEST)
    if verb.startswith("get"):
        value = os.fsencode(_attribute_text(run, name))
        return len(value), value
    if name.lower() in PROTECTED_FROM_RUNS:
        raise ChirpError(Code.NOT_ALLOWED)
    if delayed and not _may_delay(run, name, text, config):
        return OUTSIDE_THE_PREFIX, b""
    try:
        expression = ExprTree(text)
    except ClassAdException as error:  # jobs written for HTCondor count on this succeeding
        log.info(f"job {run.id} cannot set {name}: {error}")
        return 0, b""
    ads = run.ad, run.delayed, ClassAd({name: expression})
    if sum(len(to_json(ad)) for ad in ads) > MAX_AD_SIZE:
        raise ChirpError(Code.TOO_BIG)
    if delayed:
        run.delay(ClassAd({name: expression}))
    else:
        run.delayed.pop(name, None)
        run.reporter.update(Milestone.UPDATE, {name: expression})
    return 0, b""


def _attribute_text(run: Run, name: str) -> str:
    for ad in (run.delayed, run.ad):
        if name in ad:
            return ad.project([name]).printOld().partition(" = ")[2].removesuffix("\n")
    return "UNDEFINED"


def _may_delay(run: Run, name: str, text: str, config: Config) -> bool:
    patterns = config.words("CHIRP_DELAYED_UPDATE_PREFIX")
    if not any(fnmatch.fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns):
        return False
    is_full = len(run.delayed) >= config.integer("CHIRP_DELAYED_UPDATE_MAX_ATTRS")
    if len(os.fsencode(text)) > MAX_DELAYED_VALUE_BYTES or (is_full and name not in run.delayed):
        raise ChirpError(Code.TOO_BIG)
    return True
