"""Trains the detector on boxes, and returns it as an ONNX graph."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch

from active_learning.arrays import Floats
from exporters.runtime.detection import letterboxed
from exporters.runtime.preprocess import UNREADABLE, on_long_side, open_photo, upright
from workbench.features.decoding import Pixels
from workbench.features.network import load_trunk
from workbench.features.spec import NETWORK_BRANCH
from workbench.store.photos import Photo, out_of_reach
from workbench.support.parallel import in_batches
from workbench.training.detector.network import BATCH, CentreNet
from workbench.training.loop import Stage, optimise
from workbench.training.workspace import Workspace, pixel_store, shown

EPOCHS, LEAST_PHOTOS_SEEN = 60, 4000
TRUNK_RATE, HEAD_RATE = 1e-3, 4e-3


def trained_graph(
    space: Workspace, photos: Sequence[Photo], boxes: Mapping[str, Floats], size: tuple[int, int]
) -> bytes:
    project, seed, in_pixels = space.project, space.project.settings.seed, {}

    def load(photo: Photo) -> Pixels:
        try:
            with open_photo(photo.file(project) or "") as original:
                image = upright(original, *size)
                pixels, inner = letterboxed(on_long_side(image), size)
        except UNREADABLE:
            raise out_of_reach([photo]) from None
        corners = boxes[photo.id]
        if image.height > image.width:
            corners = corners[:, [1, 2, 3, 0]] * [1, -1, 1, -1] + [0, 1, 0, 1]
        in_pixels[photo.id] = corners * np.tile(inner, 2)
        return pixels  # type: ignore[no-any-return]

    batches = ({p.id: one for p, one in batch} for batch in in_batches(load, photos, "Reading"))
    ids, pixels = pixel_store(project, batches, size)
    targets = [in_pixels[key] for key in ids]
    torch.manual_seed(seed)
    network = CentreNet(load_trunk(project, NETWORK_BRANCH, size), size).train()
    heads = [value for name, value in network.named_parameters() if not name.startswith("trunk.")]
    steps = optimise(
        network,
        [Stage(heads, HEAD_RATE), Stage(network.trunk.parameters(), TRUNK_RATE)],
        partial(network.batch, pixels, targets),
        space.seconds(0.95),
        max(EPOCHS * len(ids), LEAST_PHOTOS_SEEN) // BATCH,
        seed,
        space.checkpoint_for("detector", ids, size, seed, np.concatenate(targets).tobytes()),
    )
    for _ in shown(steps, "Training the detector"):
        pass
    return network.as_onnx()
