#!/usr/bin/env python3
"""The steps of star.dag: star.py STEP [NUMBER ...]. Each prints its result."""

import cmath
import math
import random
import sys
from pathlib import Path

NIGHTS = 200


def rows(name):
    return [tuple(map(float, line.split())) for line in Path(name).read_text().splitlines()]


def strongest(frequencies):
    """The share of the variance that the best sine wave explains, and its period."""
    times, values = zip(*rows("observe.txt"), strict=True)
    mean = sum(values) / len(values)
    values = [value - mean for value in values]
    variance = sum(value**2 for value in values)

    def share(frequency):
        turns = (cmath.exp(2j * math.pi * frequency * time) for time in times)
        wave = sum(value * turn for value, turn in zip(values, turns, strict=True))
        return 2 * abs(wave) ** 2 / len(values) / variance

    best = max(frequencies, key=share)
    return share(best), 1 / best


def observe(period):
    """Stands in for a telescope: noisy brightnesses at uneven times."""
    dice = random.Random(1)
    for time in sorted(dice.uniform(0, NIGHTS) for _ in range(300)):
        print(time, math.sin(2 * math.pi * time / period) + dice.gauss(0, 0.7))


def search(shortest, longest):
    step = 1 / (4 * NIGHTS)
    count = int((1 / shortest - 1 / longest) / step) + 1
    print(*strongest(1 / longest + step * i for i in range(count)))


def refine():
    _, period = max(rows(f"{band}.txt")[0] for band in ("short", "medium", "long"))
    print(*strongest(1 / period + i / (200 * NIGHTS) for i in range(-50, 51)))


def check(job_status):
    if job_status:
        sys.exit(1)
    ((share, _),) = rows("refine.txt")
    sys.exit(0 if share > 0.2 else 3)


def plot():
    ((_, period),) = rows("refine.txt")
    phases = [[] for _ in range(12)]
    for time, value in rows("observe.txt"):
        phases[int(time / period % 1 * 12)].append(value)
    print(f"The period is {period:.2f} days.")
    for number, values in enumerate(phases):
        mean = sum(values) / max(1, len(values))
        print(f"{number / 12:4.2f} |{'*':>{max(1, round(25 + 20 * mean))}}")


def summary(status, failed):
    """As the FINAL node, it decides the DAG's exit code."""
    print(f"The DAG ended with status {status:.0f}, and {failed:.0f} nodes failed.")
    sys.exit(1 if status else 0)


STEPS = {step.__name__: step for step in (observe, search, refine, check, plot, summary)}
STEPS[sys.argv[1]](*map(float, sys.argv[2:]))
