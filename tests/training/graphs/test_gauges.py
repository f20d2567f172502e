"""The figures that tell a colour photo from a tinted grey one."""

import io

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from edgeretina_training.data.squares import to_tensor
from edgeretina_training.graphs import gauges
from edgeretina_training.graphs.quality import MIN_HUE_VARIETY
from edgeretina_training.graphs.resample import shrink
from edgeretina_training.graphs.views import COARSE


def hue_variety_as_jpeg(pixels, quality):
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file := io.BytesIO(), "JPEG", quality=quality)
    coarse = shrink(to_tensor([np.array(Image.open(file))]), COARSE)
    return gauges.hue_variety(coarse, gauges.away_from_the_rim(gauges.lit_cells(coarse)))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    tint=st.tuples(st.floats(1, 2.2), st.floats(0.6, 1.2), st.floats(0, 1)),
    exposure=st.floats(0.35, 1),
    quality=st.integers(30, 95),
)
def test_no_tint_or_compression_gives_grey_the_colours_of_a_retina(demo_pixels, tint, exposure, quality):
    photo = np.asarray(Image.fromarray(demo_pixels).resize((448, 448))) * exposure
    tinted = photo[..., 1:2] * tint
    assert hue_variety_as_jpeg(tinted, quality) < MIN_HUE_VARIETY < hue_variety_as_jpeg(photo, quality)


def test_a_black_picture_has_no_variety_of_hue():
    black = torch.zeros(1, 3, COARSE, COARSE)
    assert gauges.hue_variety(black, gauges.lit_cells(black)) == 0
