"""A recipe file: its fields, their limits, and its scaled-down form."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from active_learning.crossfit import FOLDS
from workbench.store.scales import Section, plain
from workbench.store.settings import Steps, read_toml, validated
from workbench.support.errors import WorkbenchError

READY = {path.stem: path for path in sorted(Path(__file__).parent.glob("recipes/*.toml"))}

Rate = Annotated[float, Field(gt=0, le=1)]
Share = Annotated[float, Field(ge=0, lt=1)]
Epochs = Annotated[float, Field(gt=0, le=10_000)]
Batch = Annotated[int, Field(ge=2, le=4096)]
Side = Annotated[int, Field(ge=32, le=2048)]


class Pretraining(Section):
    epochs: int = Field(default=100, ge=1, le=10_000)
    batch: Batch = 64
    tile: int = Field(default=64, ge=0)
    large_crop: Side = 64
    small_crop: Side = 32
    small_crops: int = Field(default=2, ge=1, le=16)
    prototypes: int = Field(default=64, ge=2, le=10_000)


class DenseHead(Section):
    units: int = Field(default=512, ge=1, le=8192)
    last_layer_only: bool = False
    adasyn: bool = False
    epochs: Epochs = 50
    batch: Batch = 128
    rate: Rate = 3e-4
    weight_decay: Share = 0.01
    dropout: Share = 0.2
    label_smoothing: Share = 0.0
    trials: int = Field(default=0, ge=0, le=1000)


class Stage(Section):
    layers: Annotated[int, Field(ge=0)] | Literal["all"] = "all"
    epochs: Epochs = 30
    rate: Rate = 1e-3
    head_rate: Rate | None = None
    patience: Epochs | None = None


class Network(Section):
    stages: list[Stage] = Field(default=[Stage(head_rate=4e-3)], min_length=1, max_length=10)
    folds: int = Field(default=1, ge=1, le=FOLDS)
    combine: Literal["logits", "probabilities", "weighted"] = "probabilities"
    batch: Batch = 16
    weight_decay: Share = 0.05
    dropout: Share = 0.0
    cycles: int = Field(default=1, ge=1, le=100)
    ordinal: bool = False
    class_weights: bool = False
    focal: float = Field(default=0, ge=0, le=10)
    hardest: float = Field(default=1, gt=0, le=1)
    finish_on_all: bool = False
    taught: bool = False
    with_quick_head: bool = False
    distil: bool = False
    from_scratch: bool = False


class PseudoLabels(Section):
    rounds: int = Field(default=1, ge=1, le=20)


class Gate(Section):
    backbone: str
    rare_below: float = Field(default=0.5, gt=0, le=1)


class Decision(Section):
    thresholds: list[Rate] = Field(default=[1.0], min_length=1)
    healthy_threshold: Rate | None = None


class Recipe(Section):
    """With neither `head` nor `network`, it is the quick head."""

    about: str = ""
    backbones: list[str] = Field(default=[], max_length=10)
    size: Side | None = None
    preprocess: Steps | None = None
    minutes: float = Field(default=20, gt=0)
    pretraining: Pretraining | None = None
    head: DenseHead | None = None
    network: Network | None = None
    pseudo_labels: PseudoLabels | None = None
    gate: Gate | None = None
    decision: Decision | None = None

    @property
    def takes_time(self) -> bool:
        return bool(self.pretraining or self.head or self.network)

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        network = self.network
        if network and self.head:
            raise ValueError("choose [head] or [network], not both")
        if not network and (self.gate or self.pseudo_labels):
            raise ValueError("[gate] and [pseudo_labels] need a [network]")
        if self.pretraining and not self.backbones:
            raise ValueError("[pretraining] needs `backbones`")
        if network and network.taught and self.pseudo_labels:
            raise ValueError("choose network.taught or [pseudo_labels], not both")
        if network and self.gate and (network.taught or self.pseudo_labels):
            raise ValueError("a [gate] learns from labels alone; drop the pseudo-labels")
        if network and network.distil and (not network.taught or network.with_quick_head):
            raise ValueError("network.distil needs taught, and cannot be with_quick_head")
        if network and network.with_quick_head and (self.gate or network.combine != "logits"):
            raise ValueError('with_quick_head needs combine = "logits", and no [gate]')
        return self


def recipe_file(name: str | Path) -> Path:
    known = {plain(key.replace("-", " ")): path for key, path in READY.items()}
    path = Path(name) if Path(name).is_file() else known.get(plain(str(name).replace("-", " ")))
    if not path:
        raise WorkbenchError(f"A recipe is a file or one of {', '.join(READY)}; got {str(name)!r}.")
    return path


def read_recipe(name: str | Path, laptop: bool) -> Recipe:
    """Both forms are checked, so that a slip shows before the file reaches the other machine."""
    path = recipe_file(name)
    values = read_toml(path)
    changes = values.pop("laptop", {})
    if not values or not isinstance(changes, dict):
        raise WorkbenchError(
            f"{path} is not a recipe. `workbench recipes` copies one to start from."
        )
    full = validated(Recipe, values, str(path))
    scaled = validated(Recipe, _merged(values, changes), f"[laptop] in {path}")
    return scaled if laptop else full


def _merged(values: Any, changes: Any) -> Any:
    if not (isinstance(values, dict) and isinstance(changes, dict)):
        return changes
    return values | {key: _merged(values.get(key), value) for key, value in changes.items()}


def suited_recipe(name: str | Path, laptop: bool | None) -> tuple[Recipe, str]:
    """The recipe, scaled down by default where there is no GPU, and its name in words."""
    from workbench.features.hardware import device

    recipe = read_recipe(name, device().type != "cuda" if laptop is None else laptop)
    if recipe == read_recipe(name, laptop=False):
        return recipe, recipe_file(name).stem
    return recipe, f"{recipe_file(name).stem}, scaled down"
