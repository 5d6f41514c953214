"""Every model is an encoder and a classifier, however it was trained."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace

import numpy as np
from safetensors.numpy import load_file, save
from scipy.special import softmax

from active_learning.arrays import Floats, Ints
from active_learning.classifier import Classifier, mean_of_logits
from active_learning.decision import decide, with_miss_cost
from active_learning.forecast import Forecast
from active_learning.metrics import miss_cells
from workbench.features.embedding import Embedder
from workbench.features.spec import Encoder, working_encoder
from workbench.store.photos import Photo, out_of_reach, photos_by_id
from workbench.store.project import Project
from workbench.store.splits import trainable
from workbench.store.versions import miss_cost, version
from workbench.support.files import now, write_whole

LAYERS = [field.name for field in fields(Classifier)]


@dataclass(frozen=True)
class Model:
    classes: list[str]
    encoder: Encoder
    classifier: Classifier
    held_out: dict[str, Floats]
    """For each training label's photo, probabilities from a fit without its group, or NaN."""

    @property
    def fairly_held_out(self) -> dict[str, Floats]:
        return {key: row for key, row in self.held_out.items() if not np.isnan(row[0])}

    def probabilities(
        self, project: Project, photos: Sequence[Photo], exact: bool = False
    ) -> dict[str, Floats]:
        """By photo id, from cached features. `exact` ones are those of `predict` and bundles."""
        found: dict[str, Floats] = {}
        for part in Embedder(project, self.encoder, exact).chunks(photos):
            shares = self.classifier.probabilities(part.features)
            found |= zip((photo.id for photo in part.photos), shares, strict=True)
        if photos and not found:
            raise out_of_reach(photos)
        return found

    def unseen_probabilities(
        self, project: Project, labels: Mapping[str, int]
    ) -> dict[str, Floats]:
        """Fair predictions for today's training labels: held out, or from groups it never saw."""
        photos = trainable(photos_by_id(project, {*labels, *self.held_out}))
        seen = {photo.group_id for photo in photos if photo.id in self.held_out}
        fresh = [photo for photo in photos if photo.paths and photo.group_id not in seen]
        fair = {key: row for key, row in self.fairly_held_out.items() if key in labels}
        return fair | self.probabilities(project, fresh)

    def with_rule(self, rule: Floats) -> "Model":
        return replace(self, classifier=replace(self.classifier, rule=rule))

    def decide(self, probabilities: Sequence[Floats] | Floats) -> Ints:
        return decide(np.array(probabilities), self.classifier.rule)


def joined(members: Sequence[Model], classifier: Classifier | None = None) -> Model:
    """One model on all the members' features; by default, with the mean of their logits."""
    branches = tuple(branch for member in members for branch in member.encoder.branches)
    classifier = classifier or mean_of_logits([member.classifier for member in members])
    first = members[0]
    return replace(first, encoder=replace(first.encoder, branches=branches), classifier=classifier)


def blended(one: Floats, other: Floats) -> Floats:
    """The probabilities of `joined`, from those of two members."""
    shares: Floats = softmax((np.log(one + 1e-12) + np.log(other + 1e-12)) / 2, axis=-1)
    return shares


def store_file(project: Project, prefix: str, content: bytes, suffix: str = "safetensors") -> str:
    """Saves weights in `models/` under a name that follows from them."""
    name = f"{prefix}-{hashlib.sha256(content).hexdigest()[:16]}.{suffix}"
    write_whole(project.folder / "models" / name, content)
    return name


def save_model(
    project: Project,
    model: Model,
    kind: str,
    inputs: str,
    spent: int,
    verdict: str,
    forecast: Forecast | None = None,
    recipe: str | None = None,
) -> int:
    arrays = {
        **{name: getattr(model.classifier, name) for name in LAYERS},
        "held_out": np.array(list(model.held_out.values())),
        "photos": np.frombuffer(" ".join(model.held_out).encode(), np.uint8),
    }
    content = save(
        {name: np.ascontiguousarray(array) for name, array in arrays.items() if array is not None}
    )
    return project.insert(
        "models",
        at=now(),
        kind=kind,
        file=store_file(project, "head", content),
        classes=json.dumps(model.classes),
        encoder=model.encoder.as_json(),
        inputs=inputs,
        labels=len(model.held_out),
        spent=spent,
        verdict=verdict,
        forecast=json.dumps(forecast and asdict(forecast)),
        recipe=recipe,
    )


def load_model(project: Project, number: int | None = None, cost: float | None = None) -> Model:
    """The numbered model or the one in use, at the given or the project's cost of a miss."""
    query = "SELECT * FROM models WHERE id = ?"
    row = project.db.execute(query, [version(project, number).id]).fetchone()
    arrays = load_file(project.folder / "models" / row["file"])
    model = Model(
        json.loads(row["classes"]),
        Encoder.from_json(row["encoder"]),
        Classifier(**{name: arrays[name] for name in LAYERS if name in arrays}),
        dict(zip(arrays["photos"].tobytes().decode().split(), arrays["held_out"], strict=True)),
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


def adopted_network(project: Project) -> Model | None:
    """The fine-tuned network that overtook the quick head, while it still fits the settings."""
    if number := project.recall("network"):
        network = load_model(project, number)
        if network.classes == project.scale.classes and network.encoder.sees_as(
            working_encoder(project)
        ):
            return network
    return None
