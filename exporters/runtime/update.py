"""Installs this bundle as DIR/current, but only once it has passed every check on this device."""

import argparse
import os
import shutil

from . import engines
from .bundle import MANIFEST, TOLERANCE, Bundle, Refused, checksum
from .switching import is_current, make_current


def main(folder: str) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", metavar="DIR")
    parser.add_argument("--precision", choices=list(TOLERANCE))
    options = parser.parse_args()
    source = Bundle(folder)
    source.verify()
    name = f"model-{source.manifest['model']['id']}-{checksum(source.path(MANIFEST))[:8]}"
    copy, current = os.path.join(options.home, name), os.path.join(options.home, "current")
    if os.path.lexists(current) and not (
        os.path.islink(current) or os.path.isfile(os.path.join(current, MANIFEST))
    ):
        raise Refused(f"{current} is not a bundle. Move it, or name another folder.")
    is_new = not os.path.exists(copy)
    try:
        if os.path.realpath(copy) != source.folder and (is_new or not is_current(current, copy)):
            for file in [MANIFEST] + list(source.manifest["checksums"]):
                os.makedirs(os.path.dirname(os.path.join(copy, file)), exist_ok=True)
                shutil.copyfile(source.path(file), os.path.join(copy, file))
        _prove(Bundle(copy), options.precision)
    except Exception as error:  # ONNX Runtime's and TensorRT's errors share no base class.
        if is_new:
            shutil.rmtree(copy, ignore_errors=True)
        raise Refused(f"{error} The bundle that was in use stays in use.") from None
    make_current(current, copy)
    print(f"{current} is now {name}.")


def _prove(bundle: Bundle, precision: str) -> None:
    bundle.verify()
    try:
        engines.accelerator()
    except Refused:
        engines.best_pipeline(bundle, precision)
    else:
        engines.build(bundle, precision)
