"""Runs commands in processes that have done their imports, so that a kill lands in real work."""

import contextlib
import io
import os
import resource
import sys

import workbench
from workbench.cli import main

for name in workbench.__all__:
    getattr(workbench, name)
import workbench.features.grouping  # noqa: E402
import workbench.features.registering  # noqa: E402
import workbench.training.detector.training  # noqa: E402


def command(folder, words, largest_file=None, errors=os.devnull):
    """With `largest_file`, writes past that size fail, as on a full disk."""
    os.chdir(folder)
    said = io.StringIO()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file or limits[0], limits[1]))
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(said):
            main([str(word) for word in words])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        with open(errors, "w") as file:
            print(said.getvalue(), repr(sys.exception()), file=file)
