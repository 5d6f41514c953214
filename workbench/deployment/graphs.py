"""A model as one graph from pixels to probabilities and features, for bundles and `predict`."""

from torch import Tensor, nn

from workbench.models.grader import Grader


class WithFeatures(nn.Module):
    """Gives what the grader gives, and then the features that the screen reads."""

    def __init__(self, grader: Grader) -> None:
        super().__init__()
        self.grader = grader
        self.eval()

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        return self.grader.with_features(pixels)
