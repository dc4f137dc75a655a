"""`minicondor simulate`: run many seeds, or replay one and print its timeline."""

import gc
import multiprocessing
import os
import sys

from .scenario import Result, play

MAX_FAILURES_SHOWN = 20


def search_seeds(seeds: range, workers: int) -> int:
    jobs = faults = 0
    failed: list[int] = []
    gc.freeze()
    gc.set_threshold(100_000)  # collecting more often takes a tenth of the time
    # Each worker is forked before it has a thread.
    with multiprocessing.get_context("fork").Pool(workers, os.setpgrp) as processes:
        for seed, result in zip(seeds, processes.imap(_play_quietly, seeds), strict=True):
            jobs, faults = jobs + result.jobs, faults + result.faults
            if result.violations:
                failed.append(seed)
                if len(failed) <= MAX_FAILURES_SHOWN:
                    print(f"seed {seed}: {result.violations[0].splitlines()[0]}", flush=True)
            elif sys.stderr.isatty():
                print(f"seed {seed} of {seeds[-1]}", end="\r", file=sys.stderr)
    verdict = "every invariant held"
    if failed:
        verdict = f"{len(failed)} broke an invariant; see `minicondor simulate --seed {failed[0]}`"
    print(f"{len(seeds)} seeds, {jobs} jobs, {faults} faults: {verdict}")
    return int(bool(failed))


def replay_seed(seed: int, *, verbose: bool) -> int:
    result = play(seed, verbose=verbose)
    verdict = result.violations[0].splitlines()[0] if result.violations else "every invariant held"
    print(f"{result.timeline}seed {seed}, {result.jobs} jobs, {result.faults} faults: {verdict}")
    return int(bool(result.violations))


def _play_quietly(seed: int) -> Result:
    return play(seed)._replace(timeline="")
