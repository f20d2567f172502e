"""One small network that judges a whole photo and finds its disc and fovea."""

from collections.abc import Sequence

from torch import Tensor, nn

from .encoder import make_encoder
from .unet import Decoder


class SurveyNet(nn.Module):
    """(B, 3, S, S) to verdict maps at stride 32, and disc and fovea heat maps at stride 8."""

    def __init__(self, backbone: str, widths: Sequence[int], verdicts: int, pretrained: bool) -> None:
        super().__init__()
        self.encoder = make_encoder(backbone, 5, pretrained)
        channels = self.encoder.feature_info.channels()
        self.decoder = Decoder(channels, widths)
        self.verdict_head = nn.Conv2d(channels[-1], verdicts, 1)
        self.landmark_head = nn.Conv2d(widths[-1], 2, 1)
        nn.init.normal_(self.verdict_head.weight, std=0.005)

    def forward(self, view: Tensor) -> tuple[Tensor, Tensor]:
        features = self.encoder(view)
        return self.verdict_head(features[-1]), self.landmark_head(self.decoder(features)[-1])
