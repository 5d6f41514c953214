"""`workbench.toml`: its fields, their limits and their comments."""

from pathlib import Path
from typing import Annotated, Any, Literal

import tomlkit
from pydantic import AfterValidator, Field, ValidationError
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from workbench.store.scales import Scale, Section
from workbench.support.errors import WorkbenchError, listed

MAX_TOML_BYTES = 2**20


def _one_crop(steps: tuple[str, ...]) -> tuple[str, ...]:
    if {"leaf-crop", "detector"} <= set(steps):
        raise ValueError("choose leaf-crop or detector, not both")
    return steps


Step = Literal["illumination", "grey-world", "clahe", "leaf-crop", "detector"]
Steps = Annotated[tuple[Step, ...], AfterValidator(_one_crop)]


class Backbone(Section):
    name: str
    zoom: float = Field(default=1.0, gt=0, le=1)


class Features(Section):
    backbones: list[Backbone] = Field(
        default=[
            Backbone(name="vit_small_patch14_dinov2.lvd142m", zoom=0.75),
            Backbone(name="mobilenetv3_large_100.ra_in1k"),
        ],
        min_length=1,
    )
    colour: bool = True
    preprocess: Steps = ()


class Head(Section):
    balance: Literal["rule", "weights", "adasyn"] = "rule"
    pool_use: Literal["auto", "none", "pseudo-labels", "propagation"] = "auto"


class Jobs(Section):
    queue: int = Field(default=40, ge=0, le=2000)
    poll_seconds: int = Field(default=10, ge=1)
    heavy: str = "0 2 * * *"
    heavy_minutes: float = Field(default=30, gt=0)
    margin: float = Field(default=0.01, ge=0, le=1)
    target: Literal["onnx", "jetson-orin", "jetson-tx2"] = "onnx"
    after_promotion: tuple[str, ...] = ()


class Raters(Section):
    double: float = Field(default=0.1, ge=0, le=1)
    second_looks: int = Field(default=3, ge=0, le=200)
    show_model: bool = True
    marks: bool = True


class Budget(Section):
    photos: int = Field(default=0, ge=0)
    hours: float = Field(default=0, ge=0)
    per_week: bool = False


class Trial(Section):
    """The columns that hold the design. There is a trial once `treatment` is named."""

    treatment: str = ""
    block: str = ""
    plot: str = ""
    date: str = "date"
    control: str = ""
    before: str = ""


class Scouting(Section):
    """A threshold for action. There is one once `by` is named."""

    by: tuple[str, ...] = ()
    grade: str = ""
    percent: float = Field(default=30, gt=0, lt=100)


class Checks(Section):
    per_cell: int = Field(default=15, ge=0, le=1000)


class Settings(Section):
    seed: int = Field(default=0, ge=0, lt=2**31)
    audit: float = Field(default=0.2, ge=0, le=0.5)
    scale: Scale
    features: Features = Features()
    head: Head = Head()
    raters: Raters = Raters()
    jobs: Jobs = Jobs()
    budget: Budget = Budget()
    trial: Trial = Trial()
    scouting: Scouting = Scouting()
    checks: Checks = Checks()


COMMENTS = {
    "seed": "Fixes every random draw.",
    "audit": "Share of groups held out to measure accuracy, and of each batch drawn from them.",
    "classes": "In rising severity, if ordered.",
    "healthy": "The class that means no infestation; empty if there is none.",
    "size": "Photos are resized to about size x size pixels. Raise it for small symptoms.",
    "unit": "What bounds and midpoints measure: percent or count.",
    "bounds": "The highest value in each class. With these or midpoints, raters may type numbers.",
    "midpoints": "The value that each class counts as.",
    "grades": 'A finer scale for raters, merged into the classes: "grade" = "class"',
    "descriptions": "Shown to raters, by grade or class.",
    "references": 'Example photos for raters: "grade or class" = "file"',
    "double": "Share of photos that two raters grade, once `raters` lists two.",
    "second_looks": "Likely wrong labels that each unattended training sends for review.",
    "show_model": "Whether reviews show the model's grade and heat map. Never for audit photos.",
    "marks": "Whether raters are asked to tap the damage on a few photos, while that pays.",
    "renamed": 'To rename or merge a class and keep its labels, add: "old name" = "new name"',
    "colour": "Adds colour histograms to the backbones' features.",
    "preprocess": "Any of illumination, grey-world and clahe, and leaf-crop or detector.",
    "balance": "For rare classes: rule (the decision rule alone), weights or adasyn.",
    "pool_use": "Learning from unlabelled photos: auto, none, pseudo-labels or propagation.",
    "queue": "Photos kept waiting for raters; 0 stops refilling.",
    "poll_seconds": "How often `up` looks for answers and new photos.",
    "heavy": "When `up` fine-tunes, as a cron expression; empty for never.",
    "heavy_minutes": "Time for each fine-tuning.",
    "margin": "A new model is refused only if it is shown to be worse by more than this.",
    "target": "The bundle to export after a promotion: onnx, jetson-orin or jetson-tx2.",
    "after_promotion": 'Delivers the bundle: ["scp", "-r", "{bundle}", "jetson:new"]',
    "photos": "Most photos that unattended passes ask for; 0 for no limit.",
    "hours": "Most hours of grading that they ask for; 0 for no limit.",
    "per_week": "Whether the limits start anew each Monday.",
    "treatment": "The column that names the treatment. `workbench trial` fills in this section.",
    "block": "The column that names the block; empty if plots were not blocked.",
    "plot": "The column that names the plot; empty if each block has one for each treatment.",
    "date": "The column that holds the date, or the number of the day.",
    "control": "The untreated control's name.",
    "before": "The date of the assessment before spraying, if there was one.",
    "by": "The columns that name a block to scout. `workbench scout` fills in this section.",
    "grade": "A photo counts from this grade or number on; empty for any infestation.",
    "percent": "A block is over the threshold from this percentage of such photos on.",
    "per_cell": "Random checks that `up` asks for, for each treatment and date, or each block.",
}


def validated[Checked: Section](
    kind: type[Checked], values: dict[str, Any], source: str
) -> Checked:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, one['loc']))}: {one['msg'].removeprefix('Value error, ')}"
            + ("" if isinstance(one["input"], dict) else f"; got {one['input']!r}")
            for one in error.errors()
        ]
        raise WorkbenchError(f"Correct {source}:{listed(problems)}") from None


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_TOML_BYTES:
        raise WorkbenchError(f"{path} is over the limit of 1 MiB. Is it the right file?")
    try:
        return tomlkit.parse(path.read_text("utf-8-sig")).unwrap()
    except (TOMLKitError, UnicodeDecodeError) as error:
        raise WorkbenchError(f"{path} must be TOML, saved as UTF-8: {error}") from None


def read_settings(path: Path) -> Settings:
    return validated(Settings, read_toml(path), str(path))


def as_toml(settings: Settings) -> str:
    document: Any = tomlkit.item(settings.model_dump(mode="json"))
    for table in [
        document,
        *(document[name] for name in document if document.item(name).is_table()),
    ]:
        for key in COMMENTS.keys() & table.keys():
            table.item(key).comment(COMMENTS[key])
    return tomlkit.dumps(document)


def with_section(path: Path, name: str, section: Section) -> str:
    """The file's text with one section's values changed. The user's comments stay."""
    document: Any = tomlkit.parse(path.read_text("utf-8-sig"))
    if name not in document:
        document[name] = tomlkit.table()
    for key, value in section.model_dump(mode="json").items():
        new = key not in document[name]
        document[name][key] = value
        if new and not isinstance(document[name], InlineTable):
            document[name].item(key).comment(COMMENTS[key])
    return tomlkit.dumps(document)
