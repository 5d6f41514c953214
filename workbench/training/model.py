"""Every model is an encoder and one linear layer, whether quick, fine-tuned or distilled."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
from safetensors.numpy import load_file, save
from scipy.special import softmax

from active_learning.arrays import Floats, Ints
from active_learning.decision import decide, with_miss_cost
from active_learning.forecast import Forecast
from active_learning.head import Classifier
from active_learning.metrics import miss_cells
from workbench.backbones.features import features_of
from workbench.backbones.spec import Encoder, input_size
from workbench.labels.answers import Labels
from workbench.photos.catalogue import Photo, all_photos
from workbench.project.folder import Project, now, write_whole
from workbench.training.versions import miss_cost, version


@dataclass(frozen=True)
class Model:
    classes: list[str]
    encoder: Encoder
    classifier: Classifier
    held_out: dict[str, Floats]
    """For each training label's photo, probabilities from a fit without its group, or NaN."""

    def probabilities(self, project: Project, photos: Sequence[Photo]) -> dict[str, Floats]:
        """By photo id, from cached features."""
        if not photos:
            return {}
        embedded = features_of(project, self.encoder, photos)
        shares = self.classifier.probabilities(embedded.features)
        return {photo.id: row for photo, row in zip(embedded.photos, shares, strict=True)}

    def unseen_probabilities(self, project: Project, labels: Labels) -> dict[str, Floats]:
        """Fair predictions for today's training labels: held out, or from groups it never saw."""
        photos = [photo for photo in all_photos(project) if photo.audit == 0]
        seen = {photo.group_id for photo in photos if photo.id in self.held_out}
        fresh = [p for p in photos if p.id in labels.of and p.paths and p.group_id not in seen]
        fair = {k: row for k, row in self.held_out.items() if k in labels.of and row[0] >= 0}
        return fair | self.probabilities(project, fresh)

    def decide(self, probabilities: Sequence[Floats]) -> Ints:
        return decide(np.array(probabilities), self.classifier.rule)


def averaged(members: Sequence[Model]) -> Model:
    """One model whose logits are the mean of the members'. It has the first one's rule."""
    first, count = members[0], len(members)
    branches = tuple(branch for member in members for branch in member.encoder.branches)
    classifier = Classifier(
        np.concatenate([member.classifier.weights for member in members]) / count,
        np.mean([member.classifier.bias for member in members], axis=0),
        first.classifier.rule,
    )
    return replace(first, encoder=replace(first.encoder, branches=branches), classifier=classifier)


def blended(one: Floats, other: Floats) -> Floats:
    """The probabilities of `averaged`, from those of two members."""
    shares: Floats = softmax((np.log(one + 1e-12) + np.log(other + 1e-12)) / 2, axis=-1)
    return shares


def store_file(project: Project, prefix: str, content: bytes) -> str:
    """Saves weights in `models/` under a name that follows from them."""
    name = f"{prefix}-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"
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
) -> int:
    classifier = model.classifier
    arrays = {
        "weights": classifier.weights,
        "bias": classifier.bias,
        "rule": classifier.rule,
        "held_out": np.array(list(model.held_out.values())),
        "photos": np.frombuffer(" ".join(model.held_out).encode(), np.uint8),
    }
    content = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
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
    )


def load_model(project: Project, number: int | None = None, cost: float | None = None) -> Model:
    """The numbered model or the one in use, at the given or the project's cost of a miss."""
    query = "SELECT * FROM models WHERE id = ?"
    row = project.db.execute(query, [version(project, number).id]).fetchone()
    arrays = load_file(project.folder / "models" / row["file"])
    model = Model(
        json.loads(row["classes"]),
        Encoder.from_json(row["encoder"]),
        Classifier(arrays["weights"], arrays["bias"], arrays["rule"]),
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
    rule = with_miss_cost(model.classifier.rule, miss_cells(len(today), healthy), cost)
    return replace(model, classifier=replace(model.classifier, rule=rule))


def adopted_network(project: Project) -> Model | None:
    """The fine-tuned network that overtook the quick head, while it still fits the settings."""
    if number := project.recall("network"):
        network = load_model(project, number)
        if (network.classes, network.encoder.size) == (project.scale.classes, input_size(project)):
            return network
    return None
