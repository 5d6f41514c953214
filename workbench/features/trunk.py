"""Any timm backbone, seen as feature maps at several depths."""

import difflib
import logging
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save
from timm.layers import Format, resample_abs_pos_embed
from timm.models import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from workbench.support.errors import WorkbenchError

# timm warns about the classifier weights that we drop on purpose.
logging.getLogger("timm").setLevel(logging.ERROR)


class Trunk(nn.Module):
    """Takes RGB from 0 to 255. Transformers are tapped at four depths and CNNs at three."""

    body: Any
    channels: list[int]
    step: int
    """Its sides must be multiples of this."""
    mean: Tensor
    spread: Tensor

    def __init__(
        self,
        name: str,
        size: tuple[int, int],
        weights: Path | None = None,
        pretrained: bool = True,
        shallow: bool = False,
    ) -> None:
        super().__init__()
        if not timm.is_model(name):
            close = difflib.get_close_matches(name, timm.list_models(), cutoff=0.4)
            raise WorkbenchError(f"{name!r} is not a timm model. Close names: {', '.join(close)}.")
        self.name = name
        outline = _outline(name)
        self.is_transformer = isinstance(outline, VisionTransformer)
        self.step = outline.patch_embed.patch_size[0] if self.is_transformer else 1
        width, height = (self.step * max(round(side / self.step), 1) for side in size)
        self.shape = (height, width)
        options: dict[str, Any] = (
            {"img_size": self.shape} if hasattr(outline, "set_input_size") else {}
        )
        if self.is_transformer:
            options |= {"num_classes": 0}
        elif not getattr(outline, "feature_info", None):
            raise _unfit(name, "has no feature maps")
        else:
            stages = list(range(len(outline.feature_info) - shallow))[-3:]
            options |= {"features_only": True, "out_indices": stages}
            if hasattr(outline, "prune_intermediate_layers"):
                options |= {"feature_cls": "getter"}  # Drops the layers past the last tap.
        try:
            self.body = timm.create_model(name, pretrained and weights is None, **options)
        except Exception as error:  # Hub clients raise many kinds, and all mean the same here.
            _outline(name, **options)  # A misfit must not be taken for a failed download.
            raise WorkbenchError(
                f"The backbone {name} could not be loaded. Its first use downloads it from "
                f"huggingface.co; check the name and the connection. ({error})"
            ) from error
        if self.is_transformer:
            self.depths = sorted({max(len(self.body.blocks) * n // 4, 1) - 1 for n in (1, 2, 3, 4)})
            self.channels = [self.body.embed_dim] * len(self.depths)
        else:
            self.channels = self.body.feature_info.channels()
        # Pretrained weights without batch norm are ruined by the rates that suit the others.
        sturdy = any(isinstance(layer, nn.BatchNorm2d) for layer in self.body.modules())
        self.learning_rate_scale = 1.0 if sturdy or not pretrained else 0.05
        self.has_token = getattr(self.body, "cls_token", None) is not None
        # Each map branches off through a layer of its own, where Grad-CAM can watch it.
        self.taps = nn.ModuleList(nn.Identity() for _ in self.channels)
        for buffer, key in (("mean", "mean"), ("spread", "std")):
            values = 255 * torch.tensor(self.body.pretrained_cfg[key]).view(1, 3, 1, 1)
            self.register_buffer(buffer, values, persistent=False)
        if not self.is_transformer and not self._runs_at(self.shape):
            raise _unfit(name, f"gives no feature maps at three depths for {width} x {height} px")
        if weights:
            self._load(weights)

    def forward(self, images: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The maps at each depth, and the class token if there is one."""
        images = (images - self.mean) / self.spread
        tokens = []
        if self.is_transformer:
            last, maps = self.body.forward_intermediates(images, self.depths, norm=True)
            tokens = [last[:, 0]] if self.has_token else []
        else:
            maps = self.body(images)
            if getattr(self.body, "output_fmt", "NCHW") == "NHWC":
                maps = [one.permute(0, 3, 1, 2) for one in maps]
        return [tap(one[...]) for tap, one in zip(self.taps, maps, strict=True)], tokens

    def _runs_at(self, shape: tuple[int, int]) -> bool:
        """Many architectures take only their own size, or give tokens and no maps."""
        training = self.training
        try:
            with torch.no_grad():
                maps, _ = self.eval()(torch.zeros(1, 3, *shape, device=self.mean.device))
        except Exception:  # Each of timm's architectures fails in its own way.
            return False
        finally:
            self.train(training)
        found = [one.shape[1] for one in maps if one.ndim == 4]
        return len(found) == 3 and found == list(self.channels)

    def fitted(self, images: Tensor, size: tuple[int, int]) -> Tensor:
        """Images of `size` (width, height), brought to this trunk's shape."""
        if size[::-1] == self.shape:
            return images
        return functional.interpolate(images, self.shape, mode="bilinear")

    def accept_any_size(self) -> None:
        """For training on crops. Export needs the fixed size, which has no resampling."""
        if self.is_transformer and not hasattr(self.body.patch_embed, "backbone"):
            self.body.dynamic_img_size = True
            self.body.patch_embed.strict_img_size = False
            self.body.patch_embed.flatten, self.body.patch_embed.output_fmt = False, Format.NHWC
        elif self.is_transformer or not self._runs_at((self.shape[0] + 32, self.shape[1] + 32)):
            raise _unfit(self.name, "takes only one size, and SwAV learns from crops of several")

    def as_bytes(self) -> bytes:
        state = {name: value.cpu().contiguous() for name, value in self.body.state_dict().items()}
        return save(state, {"grid": " ".join(str(side // self.step) for side in self.shape)})

    def _load(self, weights: Path) -> None:
        state = load_file(weights)
        if self.is_transformer:  # The weights may come from a project with another input size.
            with safe_open(weights, "pt") as file:
                old_grid = [int(side) for side in file.metadata()["grid"].split()]
            grid = [side // self.step for side in self.shape]
            prefix = state["pos_embed"].shape[1] - old_grid[0] * old_grid[1]
            if grid != old_grid:
                state["pos_embed"] = resample_abs_pos_embed(
                    state["pos_embed"], grid, old_grid, prefix
                )
        self.body.load_state_dict(state)


def _outline(name: str, **options: Any) -> Any:
    """The architecture, without weights or memory."""
    try:
        with torch.device("meta"):
            return timm.create_model(name, **options)
    except Exception as error:  # Each of timm's architectures fails in its own way.
        raise _unfit(name, f"cannot be built to give feature maps ({error})") from error


def _unfit(name: str, why: str) -> WorkbenchError:
    return WorkbenchError(
        f"The backbone {name} {why}. Choose a convolutional network, such as efficientnet_b0 or "
        "convnext_tiny, or a plain vision transformer."
    )
