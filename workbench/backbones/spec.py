"""Describes an encoder without loading it: everything that its features depend on."""

import hashlib
import json
import math
from dataclasses import asdict, astuple, dataclass, replace

from workbench.project.folder import Project

FEATURE_VERSION = 1
"""Part of every cache key. Stored models need the features they were fitted on, so a change to
preprocessing or pooling needs a new kind of branch and not only a new number here."""
COLOUR = "colour"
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


@dataclass(frozen=True)
class Encoder:
    branches: tuple[Branch, ...]
    width: int
    height: int

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def key(self, branch: Branch) -> str:
        described = repr((FEATURE_VERSION, astuple(branch), self.size))
        return hashlib.sha256(described.encode()).hexdigest()[:16]

    def using(self, branch: Branch, use: str) -> "Encoder":
        """With a retrained backbone that is to `join` the others or `replace` its original."""
        kept = [old for old in self.branches if use == "join" or old.name != branch.name]
        return replace(self, branches=(*kept, branch))

    def as_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Encoder":
        values = json.loads(text)
        branches = tuple(Branch(**branch) for branch in values["branches"])
        return cls(branches, values["width"], values["height"])


@dataclass(frozen=True)
class Layout:
    """What a branch's feature columns mean."""

    widths: list[int]
    """A backbone's blocks are a mean per depth, a spread per depth, and any class token."""
    mapped: list[int]
    """The blocks whose activations are cached for Grad-CAM."""


def map_grid(size: tuple[int, int]) -> tuple[int, int]:
    """Rows and columns of the cached activations."""
    rows = round(math.sqrt(MAP_CELLS * size[1] / size[0]))
    return rows, MAP_CELLS // rows


def input_size(project: Project, size: int | None = None) -> tuple[int, int]:
    """About `size` squared pixels, in the shape of the project's usual photo."""
    size, stretch = size or project.scale.size, math.sqrt(project.recall("aspect") or 1)
    return 32 * max(round(size * stretch / 32), 1), 32 * max(round(size / stretch / 32), 1)


def stock_encoder(project: Project) -> Encoder:
    """The published backbones named in the settings."""
    features = project.settings.features
    branches = [Branch(backbone.name, backbone.zoom) for backbone in features.backbones]
    return Encoder((*branches, *[Branch(COLOUR)] * features.colour), *input_size(project))


def working_encoder(project: Project) -> Encoder:
    """The stock encoder, with the pretrained backbone that is in use, if one is."""
    row = project.db.execute("SELECT * FROM backbones WHERE use IN ('join', 'replace')").fetchone()
    stock = stock_encoder(project)
    return stock.using(Branch(**json.loads(row["branch"])), row["use"]) if row else stock
