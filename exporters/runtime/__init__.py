"""The part of a bundle that runs on the device: Python 3.6, NumPy and Pillow, no torch."""

import os
import platform
import sys

if platform.machine() == "aarch64" and sys.version_info < (3, 7):
    # Where pip has brought NumPy 1.19.5, its OpenBLAS otherwise dies on a Jetson at import.
    os.environ.setdefault("OPENBLAS_CORETYPE", "ARMV8")
