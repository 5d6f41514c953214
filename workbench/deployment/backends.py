"""How `predict` runs a model on new photos: on a GPU in torch, and otherwise as a bundle does."""

import hashlib
from pathlib import Path

from exporters.runtime import onnx_backend
from exporters.runtime.grading import Array, Infer
from exporters.targets import TARGETS, ExportError
from workbench.features.decoding import Pixels
from workbench.models.model import Model
from workbench.store.project import Project
from workbench.store.versions import stored_model
from workbench.support.files import write_whole
from workbench.support.progress import say

KEPT_GRAPHS = 2


def backend_for(project: Project, number: int, model: Model) -> Infer:
    """The graph is cached, so that later calls need no torch."""
    stored, folder = stored_model(project, number), project.subfolder("cache", "graphs")
    name = _digest(f"{stored.file} {stored.encoder}".encode())
    for path in folder.glob(f"{name}-*.onnx"):
        if path.stem.endswith(_digest(content := path.read_bytes())):
            return onnx_backend.backend(content)
    return _new_backend(project, model, folder / name)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _new_backend(project: Project, model: Model, stem: Path) -> Infer:
    import torch

    from exporters.graph import to_onnx
    from workbench.deployment.graphs import WithFeatures
    from workbench.features.hardware import device, in_chunks
    from workbench.models.grader import Grader

    module = WithFeatures(Grader(project, model))
    if device().type == "cpu":
        try:
            graph = to_onnx(module, model.encoder.size, TARGETS["onnx"].opset, heat_maps=False)
        except ExportError:
            say("ONNX cannot express this backbone, so it runs in PyTorch, which is slower.")
        else:
            older = sorted(stem.parent.glob("*.onnx"), key=lambda path: -path.stat().st_mtime)
            for path in older[KEPT_GRAPHS - 1 :]:
                path.unlink(missing_ok=True)
            content = graph.SerializeToString()
            write_whole(stem.with_name(f"{stem.name}-{_digest(content)}.onnx"), content)
            return onnx_backend.backend(content)

    @torch.inference_mode()
    def run(chunk: Pixels) -> list[Array]:
        return [one.cpu().numpy() for one in module(torch.from_numpy(chunk).to(device()).float())]

    def infer(pixels: Pixels) -> tuple[Array, Array]:
        probabilities, features = in_chunks(run, pixels)
        return probabilities, features

    return infer
