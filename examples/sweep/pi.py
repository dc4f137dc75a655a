#!/usr/bin/env python3
"""Estimate pi by throwing darts at a square: pi.py SEED DARTS."""

import random
import sys

seed, darts = map(int, sys.argv[1:])
dice = random.Random(seed)
hits = sum(dice.random() ** 2 + dice.random() ** 2 < 1 for _ in range(darts))
print(seed, darts, hits)
