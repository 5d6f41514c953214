"""Installs this bundle as DIR/current, but only once it has passed every check on this device."""

import argparse
import os
import shutil

from . import engines
from .bundle import MANIFEST, TOLERANCE, Bundle, Refused, checksum, point_link


def main(folder: str) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", metavar="DIR")
    parser.add_argument("--precision", choices=list(TOLERANCE))
    options = parser.parse_args()
    source = Bundle(folder)
    source.verify()
    name = f"model-{source.manifest['model']['id']}-{checksum(source.path(MANIFEST))[:8]}"
    copy, link = os.path.join(options.home, name), os.path.join(options.home, "current")
    in_use = os.path.realpath(link) == os.path.realpath(copy)
    try:
        if not in_use:
            for file in [MANIFEST] + list(source.manifest["checksums"]):
                os.makedirs(os.path.dirname(os.path.join(copy, file)), exist_ok=True)
                shutil.copyfile(source.path(file), os.path.join(copy, file))
        _prove(Bundle(copy), options.precision)
    except (Refused, OSError) as error:
        if not in_use:
            shutil.rmtree(copy, ignore_errors=True)
        raise Refused(f"{error} The bundle that was in use stays in use.") from None
    point_link(link, name)
    print(f"{link} is now {name}.")


def _prove(bundle: Bundle, precision: str) -> None:
    bundle.verify()
    try:
        engines.accelerator()
    except Refused:
        engines.best_backend(bundle, precision)
    else:
        engines.build(bundle, precision)
