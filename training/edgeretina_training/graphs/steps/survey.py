"""From the photo to its field, its quality and its landmarks."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from .. import field, gauges, landmarks, outcome, quality, views
from ..checks import Margin, margins
from ..quality import FUNDUS
from ..resample import shrink


class Prepared(NamedTuple):
    square: Tensor  # uint8 (1, 3, 768, 768)
    coarse_square: Tensor  # float (1, 3, 64, 64)
    field_box: Tensor  # left, top and side, in the full-size photo's pixels
    survey_view: Tensor
    colour_count: Tensor


def prepare(photo: Tensor, photo_size: Tensor) -> Prepared:
    """`photo` is uint8 (H, W, 3), perhaps shrunk; `photo_size` is its (width, height) before that."""
    square, box = field.prepare(photo)
    small = shrink(square, views.SURVEY_VIEW_PX)
    return Prepared(
        square,
        shrink(small, views.COARSE),
        field.at_full_size(box, photo, photo_size),
        views.survey_view(small),
        gauges.colour_count(photo, box),
    )


class Surveyed(NamedTuple):
    is_fundus: Tensor
    quality_score: Tensor
    # Later graphs replace these three. A graph cannot read a name that it writes, hence the two copies.
    faults: Tensor
    rule: Tensor
    outcome: Tensor
    survey_faults: Tensor
    survey_rule: Tensor
    survey_margins: Tensor
    too_poor: Tensor  # whether the photo is too poor to measure
    disc_in_view: Tensor
    disc_guess: Tensor  # (x, y) as shares of the square
    disc_belief: Tensor
    fovea_found: Tensor
    fovea: Tensor
    eye: Tensor
    eye_seen: Tensor


_BY_THE_LANDMARKS = ("eye", "avr", "reason retina_hidden", "reason field_too_wide", "reason blurred")


SURVEY_MARGINS = {
    "fundus": Margin("quality", ("",)),
    "size": FUNDUS.margin("size", 1.0),
    "gradable": FUNDUS.margin(
        "blurred",
        "quality",
        *(
            f"reason {name}"
            for name in (*quality.CAUSES, "one_colour", "few_colours", "retina_hidden", "field_too_wide")
        ),
    ),
    **{f"{cause}_blamed": Margin(0.16, (f"reason {cause}",)) for cause in quality.CAUSES},
    **{name: FUNDUS.margin(name, 0.01) for name in ("sharpness", "colour", "wholeness")},
    **{
        name: FUNDUS.margin(name, "quality", "disc", *_BY_THE_LANDMARKS)
        for name in ("disc_in_view", "disc_belief")
    },
    **{
        name: FUNDUS.margin(name, "quality", "fovea", *_BY_THE_LANDMARKS)
        for name in ("macula_in_view", "fovea_belief")
    },
    "span": FUNDUS.margin("span", "fovea"),
    "surely_fundus": FUNDUS.margin("span", "quality"),
    "coverage": FUNDUS.margin("coverage", "quality"),
    "hue": FUNDUS.margin("hue", 0.01),
    "colours": FUNDUS.margin("colours", 40.0),
    "macular_sharpness": FUNDUS.margin("macular_sharpness", 0.05),
    "unhidden": FUNDUS.margin("unhidden", "quality"),
    "level": Margin(0.1, ("eye",)),
}
SURVEY_MARGINS |= {
    name: replace(SURVEY_MARGINS[name], doubts=("disc_belief", "fovea_belief"))
    for name in ("span", "coverage", "macular_sharpness", "level")
}


def interpret_survey(
    verdict_maps: Tensor,
    landmark_maps: Tensor,
    survey_view: Tensor,
    coarse_square: Tensor,
    field_box: Tensor,
    colour_count: Tensor,
    stated_eye: Tensor,
    min_quality: Tensor,
) -> Surveyed:
    points, belief = landmarks.locate(landmark_maps[0])
    verdicts = verdict_maps[0].mean((1, 2)).sigmoid()
    green = views.pixels_of(survey_view[:, 1:2])
    readings = quality.read_survey(
        verdicts, points, belief, field_box[2], green, coarse_square, colour_count, min_quality
    )
    faults, rule = FUNDUS.judge(readings)
    is_fundus = readings["fundus"].passes
    has_disc = is_fundus & readings["disc_in_view"].passes & readings["disc_belief"].passes
    has_fovea = is_fundus & readings["macula_in_view"].passes & readings["fovea_belief"].passes

    eye, readings["level"] = landmarks.which_eye(points)
    readings |= quality.read_causes(verdicts)
    seen = (has_disc & has_fovea).int() * eye
    return Surveyed(
        is_fundus=is_fundus,
        quality_score=readings["gradable"].figure,
        faults=faults,
        rule=rule,
        outcome=outcome.outcome_before_diseases(faults, FUNDUS).int(),
        survey_faults=faults.clone(),
        survey_rule=rule.clone(),
        survey_margins=margins(readings, SURVEY_MARGINS),
        too_poor=FUNDUS.any_with(faults, "bars_measuring"),
        disc_in_view=has_disc,
        disc_guess=points[0],
        disc_belief=belief[0],
        fovea_found=has_fovea,
        fovea=field.on_photo(points[1], field_box),
        eye=torch.where(stated_eye > 0, stated_eye.int(), seen),
        eye_seen=seen,
    )
