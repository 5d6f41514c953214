"""Describes an encoder without loading it: everything that its features depend on."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

from workbench.store.backbones import Backbone, backbone_in_use
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError

FEATURE_VERSION = 2
"""Part of every cache key. Stored models need the features they were fitted on, so a change to
preprocessing or pooling needs a new kind of branch and not only a new number here."""
COLOUR, DETECTOR = "colour", "detector"
Choice = Backbone | Literal["in use"] | None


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
    reduce: int = 1
    """The input is first averaged down by this factor, so that a small zoom does not alias."""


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

    def sees_as(self, other: Encoder) -> bool:
        return replace(self, branches=other.branches) == other

    def key(self, branch: Branch) -> str:
        described = replace(self, branches=(branch,)).as_json() + str(FEATURE_VERSION)
        return hashlib.sha256(described.encode()).hexdigest()[:16]

    def using(self, branch: Branch, use: str) -> Encoder:
        """With a retrained backbone that is to `join` the others or `replace` its original."""
        kept = [old for old in self.branches if use == "join" or old.name != branch.name]
        return replace(self, branches=(*kept, branch))

    def as_json(self) -> str:
        return json.dumps({name: value for name, value in asdict(self).items() if value})

    @classmethod
    def from_json(cls, text: str) -> Encoder:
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
    patches: list[int]
    """The channels of each layer that is cached patch by patch."""

    @property
    def has_token(self) -> bool:
        return len(self.widths) % 2 == 1

    @property
    def last_layer(self) -> slice:
        """The columns of the mean at the last depth."""
        end = sum(self.widths[: len(self.widths) // 2])
        return slice(end - self.widths[len(self.widths) // 2 - 1], end)


def input_size(project: Project, size: int | None = None) -> tuple[int, int]:
    """About `size` squared pixels, in the shape of the project's usual photo."""
    size, stretch = size or project.scale.size, math.sqrt(project.recall("aspect") or 1)
    return 32 * max(round(size * stretch / 32), 1), 32 * max(round(size / stretch / 32), 1)


def stock_encoder(project: Project) -> Encoder:
    """The published backbones named in the settings, on plain photos: for likeness."""
    features = project.settings.features
    branches = [Branch(backbone.name, backbone.zoom) for backbone in features.backbones]
    if features.colour:
        branches.append(Branch(COLOUR))
    return Encoder(tuple(branches), *input_size(project))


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


def detail(project: Project) -> int:
    """How many times the scale's size the marks have shown the symptoms to need."""
    return int(project.recall("detail") or 1)


def detailed(encoder: Encoder, factor: int) -> Encoder:
    """With more pixels for the branches that see the whole input.

    Those that look at less, as the transformer does, would cost too much, and see what they saw.
    """
    branches = tuple(
        branch if branch.zoom == 1 else replace(branch, zoom=branch.zoom / factor, reduce=factor)
        for branch in encoder.branches
    )
    width, height = factor * encoder.width, factor * encoder.height
    return replace(encoder, branches=branches, width=width, height=height)


def pretrained_encoder(project: Project, backbone: Choice = "in use") -> Encoder:
    """The stock encoder with a pretrained backbone, if there is one."""
    if backbone == "in use":
        backbone = backbone_in_use(project)
    encoder = stock_encoder(project)
    return encoder.using(Branch(**backbone.branch), backbone.use) if backbone else encoder


def working_encoder(project: Project, backbone: Choice = "in use") -> Encoder:
    """The pretrained encoder with the project's preprocessing and detail."""
    return detailed(prepared(project, pretrained_encoder(project, backbone)), detail(project))
