"""Features patch by patch, and the meter that turns them into a map of damage and its area."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from active_learning.arrays import Floats, Ints, at_most

LEAST_PATCHES = 0.5
"""Added to every area, so that a photo with no damage has a logarithm."""
COMPONENTS, WHITENED = 128, 48
"""Principal components that are kept, and about how many of them are brought to one variance."""
BASIS_PHOTOS, BASIS_PATCHES = 64, 96
LIGHT_WEIGHT = 4.0
KEPT_BYTES, CHUNK = 2**29, 128


class Layer(NamedTuple):
    """One photo's feature map at a byte a value: `low + step * codes`, by channel."""

    codes: Any
    """Rows x columns x channels."""
    low: Floats
    step: Floats

    @classmethod
    def of(cls, values: Floats) -> Layer:
        low = values.min(axis=(0, 1)).astype(np.float32)
        step = (values.max(axis=(0, 1)) - low) / np.float32(255) + np.float32(1e-12)
        return cls(((values - low) / step + 0.5).astype(np.uint8), low, step)

    def scores(self, weights: Floats) -> Floats:
        flat = self.codes.reshape(-1, len(self.low)).astype(np.float32)
        return np.reshape(flat @ (weights * self.step) + self.low @ weights, self.codes.shape[:2])


Layers = Sequence[Layer]


@cache
def upsampling(coarse: int, fine: int) -> Floats:
    """Linear interpolation as a matrix, fine x coarse, which every runtime can multiply by."""
    places = ((np.arange(fine) + 0.5) * coarse / fine - 0.5).clip(0, coarse - 1)
    weights = np.maximum(1 - np.abs(places[:, None] - np.arange(coarse)), 0)
    return np.asarray(weights, np.float32)


def finest(shapes: Sequence[Sequence[int]]) -> tuple[int, int]:
    rows, columns = max((int(shape[0]), int(shape[1])) for shape in shapes)
    return rows, columns


def summed(maps: Sequence[Any], constant: Callable[[Floats], Any] = np.asarray) -> Any:
    """Maps of ... x rows x columns, added up on the finest of their grids.

    With tensors, and a `constant` that makes one, this traces into an exported graph.
    """
    rows, columns = finest([one.shape[-2:] for one in maps])
    total = 0
    for one in maps:
        height, width = map(int, one.shape[-2:])
        if (height, width) != (rows, columns):
            one = constant(upsampling(height, rows)) @ one @ constant(upsampling(width, columns).T)
        total = total + one
    return total


@dataclass(frozen=True)
class Meter:
    """Finds damage, and measures it.

        damage = sigmoid(weights . patch + bias)        measure = log(mean(damage) + floor)

    The measure, times `slopes`, adds to a model's logits. Small symptoms take a patch each, so
    for them the area is a count.
    """

    weights: Floats
    """For the channels of every layer, side by side."""
    bias: float
    slopes: Floats
    floor: float = 0.0
    """A share of the photo, beside LEAST_PATCHES. Below it the measure is about linear in area."""

    def logits(self, layers: Layers) -> Floats:
        ends = np.cumsum([len(layer.low) for layer in layers])
        parts = zip(layers, ends, strict=True)
        maps = [layer.scores(self.weights[end - len(layer.low) : end]) for layer, end in parts]
        found: Floats = summed(maps) + np.float32(self.bias)
        return found

    def damage(self, layers: Layers) -> Floats:
        found: Floats = expit(self.logits(layers))
        return found

    def measure(self, layers: Layers) -> float:
        damage = self.damage(layers)
        return float(np.log(damage.mean() + LEAST_PATCHES / damage.size + self.floor))


def features_at(layers: Layers, patches: Ints) -> Floats:
    """The features of some patches of the finest grid, which is numbered row by row."""
    grid = finest([layer.codes.shape for layer in layers])
    parts = []
    for layer in layers:
        codes = layer.codes.reshape(-1, len(layer.low))
        if layer.codes.shape[:2] == grid:
            values = codes[patches]
        else:
            corners, weights = _corners(layer.codes.shape[:2], grid)
            values = (weights[patches] @ codes[corners[patches]].astype(np.float32))[:, 0]
        parts.append(values * layer.step + layer.low)
    return np.hstack(parts)


@cache
def _corners(coarse: tuple[int, int], fine: tuple[int, int]) -> tuple[Ints, Floats]:
    """The four coarse patches round each fine one, and their weights, as `summed` has them."""
    sides = []
    for matrix in map(upsampling, coarse, fine, strict=True):
        nearest = np.argsort(-matrix, axis=1)[:, :2]
        sides.append((nearest, np.take_along_axis(matrix, nearest, axis=1)))
    (rows, row_weights), (columns, column_weights) = sides
    corners = rows[:, None, :, None] * coarse[1] + columns[None, :, None, :]
    weights = row_weights[:, None, :, None] * column_weights[None, :, None, :]
    count = fine[0] * fine[1]
    return corners.reshape(count, -1), weights.reshape(count, 1, -1)


class Summary(NamedTuple):
    """Of one photo, in the basis."""

    mean: Floats
    sample: Floats


class Patches:
    """The layers of a set of photos. `load` reads some rows; recent ones are kept in memory.

    `relit` gives pairs of one photo's layers, as it was taken and in another light.
    """

    def __init__(
        self,
        load: Callable[[Ints], Sequence[Layers]],
        count: int,
        relit: Callable[[], Sequence[tuple[Layers, Layers]]] = list,
    ) -> None:
        self._load, self._count, self._relit = load, count, relit
        self._kept: dict[int, Layers] = {}
        self._summaries: dict[int, Summary] = {}

    def of(self, rows: Ints) -> list[Layers]:
        wanted = rows.tolist()
        if lacking := [row for row in wanted if row not in self._kept]:
            self._kept |= zip(lacking, self._load(np.array(lacking)), strict=True)
        found = [self._kept[row] for row in wanted]
        if found and len(self._kept) * sum(one.codes.size for one in found[0]) > KEPT_BYTES:
            self._kept = dict(zip(wanted, found, strict=True))
        return found

    def measures(self, meter: Meter, rows: Ints) -> Floats:
        chunks = (self.of(rows[at : at + CHUNK]) for at in range(0, len(rows), CHUNK))
        return np.array([meter.measure(layers) for chunk in chunks for layers in chunk])

    @cached_property
    def grid(self) -> tuple[int, int]:
        return finest([layer.codes.shape for layer in self.of(np.zeros(1, int))[0]])

    def _random_patches(self, seed: int) -> Ints:
        return np.random.default_rng(seed).integers(self.grid[0] * self.grid[1], size=BASIS_PATCHES)

    @cached_property
    def basis(self) -> tuple[Floats, Floats]:
        """A centre and a projection, found without labels, in which patches are about white.

        Directions that relighting moves count as noise, and so are shrunk.
        """
        photos = self.of(at_most(np.arange(self._count), BASIS_PHOTOS))
        sample = np.vstack(
            [features_at(one, self._random_patches(n)) for n, one in enumerate(photos)]
        )
        widths = [len(layer.low) for layer in photos[0]]
        centre = sample.mean(axis=0)
        scale = (1 / (sample.std(axis=0) + 1e-3) / np.sqrt(np.repeat(widths, widths))).astype("f4")
        scaled = (sample - centre) * scale
        variances, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
        variances, axes = variances[::-1][:COMPONENTS].clip(1e-9), axes[:, ::-1][:, :COMPONENTS]
        projection = scale[:, None] * axes / np.sqrt(variances + variances[:WHITENED][-1])
        moves = [
            (features_at(after, where) - features_at(before, where)) @ projection
            for number, (before, after) in enumerate(self._relit())
            for where in [self._random_patches(number)[: BASIS_PATCHES // 4]]
        ]
        if moves:
            moved = np.vstack(moves)
            variances, axes = np.linalg.eigh(moved.T @ moved / len(moved))
            projection = projection @ axes / np.sqrt(1 + LIGHT_WEIGHT * variances)
        return centre, projection.astype(np.float32)

    def projected(self, features: Floats) -> Floats:
        centre, projection = self.basis
        found: Floats = (features - centre) @ projection
        return found

    def summary(self, row: int) -> Summary:
        if row not in self._summaries:
            (layers,) = self.of(np.array([row]))
            mean = np.hstack([one.low + one.step * one.codes.mean((0, 1), "f4") for one in layers])
            sample = features_at(layers, self._random_patches(row))
            self._summaries[row] = Summary(self.projected(mean), self.projected(sample))
        return self._summaries[row]

    def meter(self, direction: Floats, bias: float = 0.0) -> Meter:
        """From weights in the basis."""
        centre, projection = self.basis
        weights = projection @ direction.astype(np.float32)
        return Meter(weights, float(bias - centre @ weights), np.ones(1))


def packed(layers: Layers) -> bytes:
    heads = [np.r_[one.codes.shape[:2], one.low, one.step].astype(np.float32) for one in layers]
    return b"".join(part.tobytes() for part in [*heads, *(one.codes for one in layers)])


def unpacked(content: bytes, channels: Sequence[int]) -> list[Layer]:
    """Without copying."""
    heads = np.frombuffer(content, np.float32, 2 * (sum(channels) + len(channels)))
    layers, head, start = [], 0, heads.nbytes
    for count in channels:
        shape = (int(heads[head]), int(heads[head + 1]), count)
        low, step = heads[head + 2 : head + 2 + 2 * count].reshape(2, -1)
        codes = np.frombuffer(content, np.uint8, shape[0] * shape[1] * count, start)
        layers.append(Layer(codes.reshape(shape), low, step))
        head, start = head + 2 + 2 * count, start + codes.size
    return layers
