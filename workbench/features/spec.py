"""Describes an encoder without loading it: everything that its features depend on."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from workbench.store.project import Project
from workbench.support.errors import WorkbenchError

FEATURE_VERSION = 1
"""Part of every cache key. Stored models need the features they were fitted on, so a change to
preprocessing or pooling needs a new kind of branch and not only a new number here."""
COLOUR, DETECTOR = "colour", "detector"
MAP_CELLS = 32


@dataclass(frozen=True)
class Branch:
    """One source of features: a timm backbone, or the colour histograms."""

    name: str
    zoom: float = 1.0
    """The share of the input's width and height at which this branch looks."""
    weights: str | None = None
    """A file in `models/`; None for the published weights."""
    shallow: bool = False
    """Whether a CNN stops before its last stage."""


NETWORK_BRANCH = Branch("mobilenetv3_large_100.ra_in1k", shallow=True)
"""What is fine-tuned unless another backbone is named."""


@dataclass(frozen=True)
class Finder:
    file: str
    """An ONNX detector in `models/`."""
    threshold: float


@dataclass(frozen=True)
class Encoder:
    branches: tuple[Branch, ...]
    width: int
    height: int
    steps: tuple[str, ...] = ()
    """Of preprocessing."""
    finder: Finder | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def sees_as(self, other: "Encoder") -> bool:
        return replace(self, branches=other.branches) == other

    def key(self, branch: Branch) -> str:
        described = replace(self, branches=(branch,)).as_json() + str(FEATURE_VERSION)
        return hashlib.sha256(described.encode()).hexdigest()[:16]

    def using(self, branch: Branch, use: str) -> "Encoder":
        """With a retrained backbone that is to `join` the others or `replace` its original."""
        kept = [old for old in self.branches if use == "join" or old.name != branch.name]
        return replace(self, branches=(*kept, branch))

    def as_json(self) -> str:
        return json.dumps({name: value for name, value in asdict(self).items() if value})

    @classmethod
    def from_json(cls, text: str) -> "Encoder":
        values = json.loads(text)
        branches = tuple(Branch(**branch) for branch in values["branches"])
        finder = Finder(**values["finder"]) if "finder" in values else None
        steps = tuple(values.get("steps", ()))
        return cls(branches, values["width"], values["height"], steps, finder)


@dataclass(frozen=True)
class Layout:
    """What a branch's feature columns mean."""

    widths: list[int]
    """A backbone's blocks are a mean per depth, a spread per depth, and any class token."""
    mapped: list[int]
    """The blocks whose activations are cached for Grad-CAM."""

    @property
    def last_layer(self) -> slice:
        """The columns of the mean at the last depth."""
        end = sum(self.widths[: len(self.widths) // 2])
        return slice(end - self.widths[len(self.widths) // 2 - 1], end)


def map_grid(size: tuple[int, int]) -> tuple[int, int]:
    """Rows and columns of the cached activations."""
    rows = round(math.sqrt(MAP_CELLS * size[1] / size[0]))
    return rows, MAP_CELLS // rows


def input_size(project: Project, size: int | None = None) -> tuple[int, int]:
    """About `size` squared pixels, in the shape of the project's usual photo."""
    size, stretch = size or project.scale.size, math.sqrt(project.recall("aspect") or 1)
    return 32 * max(round(size * stretch / 32), 1), 32 * max(round(size / stretch / 32), 1)


def stock_encoder(project: Project) -> Encoder:
    """The published backbones named in the settings, on plain photos: for likeness."""
    features = project.settings.features
    branches = [Branch(backbone.name, backbone.zoom) for backbone in features.backbones]
    return Encoder((*branches, *[Branch(COLOUR)] * features.colour), *input_size(project))


def project_finder(project: Project) -> Finder:
    if not (found := project.recall("detector")):
        raise WorkbenchError(
            "This project has no detector. Run `workbench detector --boxes FILE`, or take "
            '"detector" out of `preprocess`.'
        )
    return Finder(**found)


def prepared(project: Project, encoder: Encoder, steps: Sequence[str] | None = None) -> Encoder:
    """With the given preprocessing, or the project's."""
    steps = project.settings.features.preprocess if steps is None else steps
    finder = project_finder(project) if DETECTOR in steps else None
    return replace(encoder, steps=tuple(sorted(set(steps))), finder=finder)


def working_encoder(project: Project) -> Encoder:
    """The stock encoder with the project's preprocessing, and any pretrained backbone in use."""
    row = project.db.execute("SELECT * FROM backbones WHERE use IN ('join', 'replace')").fetchone()
    stock = prepared(project, stock_encoder(project))
    return stock.using(Branch(**json.loads(row["branch"])), row["use"]) if row else stock
