"""Severity Workbench. `__init__.pyi` lists the public API, whose names load on first use."""

import os
import sys

import lazy_loader

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
if sys.platform == "darwin":
    # The wheels of FAISS and torch each bring an OpenMP, and their worker threads crash each other
    # (pytorch issue 149201). With one thread there are no workers. Networks run on Apple's GPU.
    os.environ["OMP_NUM_THREADS"] = "1"
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
