"""Prints the tables of docs/results.md."""

import argparse
import importlib
import shutil

from benchmarks.data import WORK

PARTS = [
    "field",
    "honesty",
    "light",
    "summaries",
    "refusal",
    "syncing",
    "ablations",
    "groups",
    "finetuning",
    "pretraining",
    "recipes",
    "detection",
    "attention",
    "bundles",
    "speed",
    "scale",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
parser.add_argument("--resume", action="store_true", help="keep the runs that have finished")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"parts must be among {', '.join(PARTS)}; got {', '.join(unknown)}")
if not options.resume:
    shutil.rmtree(WORK / "runs", ignore_errors=True)
for part in options.parts or PARTS:
    importlib.import_module(f"benchmarks.{part}").main()
