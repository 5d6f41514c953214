"""The part of a bundle that runs on the device: Python 3.6, NumPy and Pillow, no torch."""
