"""Prints one table of all the benchmarks, or of the groups named on the command line."""

import sys
from importlib import import_module
from pathlib import Path

# Last, so that the installed package is timed and not the checkout.
sys.path.append(str(Path(__file__).parents[1]))

GROUPS = (
    "offline",
    "timescales",
    "logs",
    "online",
    "guard",
    "commands",
    "growth",
    "blame",
    "trust",
)

print("| Work | Measured | Result | Target |\n|---|---|---|---|")
for group in sys.argv[1:] or GROUPS:
    for row in import_module(f"benchmarks.{group}").rows():
        print(row, flush=True)
