"""Stands in for an instrument that fails on one try in four."""

import random
import sys

if random.random() < 0.25:
    sys.exit("the instrument did not answer")
print(sys.argv[1], len(sys.argv[1]))
