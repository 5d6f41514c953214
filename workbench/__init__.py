"""Severity Workbench. `__init__.pyi` lists the public API, whose names load on first use."""

import os

import lazy_loader

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
