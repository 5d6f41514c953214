"""Models in `models/`, as safetensors."""

import hashlib
from dataclasses import asdict, fields
from itertools import count, takewhile

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from active_learning.classifier import Classifier
from active_learning.decision import with_miss_cost
from active_learning.forecast import Forecast
from active_learning.metrics import miss_cells
from active_learning.patches import Meter
from workbench.features.spec import Encoder
from workbench.models.model import Model
from workbench.store.project import Project
from workbench.store.versions import Stored, add_version, miss_cost, stored_model, version
from workbench.support.errors import WorkbenchError
from workbench.support.files import write_whole

LAYERS = [field.name for field in fields(Classifier)]


def store_file(project: Project, prefix: str, content: bytes, suffix: str = "safetensors") -> str:
    """Saves weights in `models/` under a name that follows from them."""
    name = f"{prefix}-{hashlib.sha256(content).hexdigest()[:16]}.{suffix}"
    write_whole(project.folder / "models" / name, content)
    return name


def save_model(
    project: Project,
    model: Model,
    kind: str,
    recipe: str,
    inputs: str,
    spent: int,
    verdict: str,
    forecast: Forecast | None = None,
) -> int:
    arrays = {
        **{name: getattr(model.classifier, name) for name in LAYERS},
        "held_out": np.array(list(model.held_out.values())),
        "photos": np.frombuffer(" ".join(model.held_out).encode(), np.uint8),
    }
    for number, (meter, branches) in enumerate(model.meters):
        arrays[f"meter {number} weights"] = meter.weights
        arrays[f"meter {number} bias"] = np.array([meter.bias])
        arrays[f"meter {number} floor"] = np.array([meter.floor])
        arrays[f"meter {number} slopes"] = meter.slopes
        arrays[f"meter {number} branches"] = np.array([branches.start, branches.stop])
    content = save(
        {name: np.ascontiguousarray(array) for name, array in arrays.items() if array is not None}
    )
    file = store_file(project, "head", content)
    stored = Stored(file, model.classes, model.encoder.as_json(), inputs, recipe)
    ahead = asdict(forecast) if forecast else None
    return add_version(project, stored, kind, len(model.held_out), spent, verdict, ahead)


def load_model(project: Project, number: int | None = None, cost: float | None = None) -> Model:
    """The numbered model or the one in use, at the given or the project's cost of a miss."""
    number = version(project, number).id
    stored = stored_model(project, number)
    try:
        arrays = load_file(project.folder / "models" / stored.file)
    except OSError, SafetensorError:
        raise WorkbenchError(
            f"Model {number}'s file, models/{stored.file}, is missing or damaged. Put it back "
            "from a backup, or choose another with `workbench models --use N`."
        ) from None
    meters = []
    parts = ("weights", "bias", "slopes", "floor", "branches")
    for at in takewhile(lambda at: f"meter {at} bias" in arrays, count()):
        weights, bias, slopes, floor, ends = (arrays[f"meter {at} {part}"] for part in parts)
        meters.append((Meter(weights, float(bias[0]), slopes, float(floor[0])), range(*ends)))
    model = Model(
        [project.eras.of_model(name, number) for name in stored.classes],
        Encoder.from_json(stored.encoder),
        Classifier(**{name: arrays[name] for name in LAYERS if name in arrays}),
        dict(zip(arrays["photos"].tobytes().decode().split(), arrays["held_out"], strict=True)),
        tuple(meters),
    )
    return costed(project, model, miss_cost(project) if cost is None else cost)


def costed(project: Project, model: Model, cost: float) -> Model:
    """The model, with a rule that counts a missed infestation as `cost` ordinary errors."""
    scale = project.scale
    if not scale.can_miss:
        return model
    today = [scale.number(name) for name in model.classes]
    healthy = (
        today.index(scale.healthy_number)
        if scale.healthy and scale.healthy_number in today
        else None
    )
    misses = miss_cells(len(today), healthy)
    return model.with_rule(with_miss_cost(model.classifier.rule, misses, cost))
