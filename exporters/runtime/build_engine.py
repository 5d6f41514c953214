"""Builds the TensorRT engine on this device and checks it against the reference photos."""

import argparse

from . import engines
from .bundle import TOLERANCE, Bundle


def main(folder: str) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", choices=list(TOLERANCE), help="default: fp16 on a Jetson")
    path = engines.build(Bundle(folder), parser.parse_args().precision)
    print(f"{path} agrees with the references.\nNext: python3 predict.py PATH --out grades.csv")
