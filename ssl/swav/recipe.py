"""SwAV's settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    tile: int | None = 64
    """Crops are cut from one square tile of this many pixels, or from the whole photo if None.

    Asking crops of a whole leaf to agree erases the share of it that is damaged. Crops of one
    tile show the same tissue, so the backbone learns kinds of tissue and pooling keeps the share.
    """
    large_crop: int = 64
    small_crop: int = 32
    small_crops: int = 2
    prototypes: int = 64
    batch: int = 64
    """Per process."""
    queue: int = 512
    """Earlier projections that join each batch's assignment, so small batches balance too."""
    backbone_rate: float = 3e-4
    head_rate: float = 2e-3
    freeze_normalisation: bool = True
    """Small crops would drag batch-norm statistics away from those of whole photos."""
    epochs: int = 100
