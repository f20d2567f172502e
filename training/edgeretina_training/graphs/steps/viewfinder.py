"""From a live frame to advice for the operator. The survey network runs between these steps.

They give no outcome: a frame that is kept is screened like any other photo.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from .. import field, gauges, landmarks, quality, views
from ..focus import measure_focus
from ..resample import enlarge, highest, shrink, size_of

MOST_GREY_SPREAD = 0.04  # between the channels, as a share of the brightness
# A grey frame's false colour. Each row gives red, green or blue from the pixel and from its local mean, both
# relative to the field's brightness. As in a real retina, vessels are faint in red and strong in green.
FALSE_COLOUR = ((80.0, 80.0), (127.5, -42.5), (45.0, 0.0))
MIN_LEVEL = 16  # of the field's brightness; under it the eye is shut, or the light is off
MIN_DETAIL = 0.6  # about where a screening starts to call a photo blurred
# The point that belongs in the middle of the frame, on the line from the disc (0) to the fovea (1).
TARGET_PLACE = 0.8
USUAL_SPAN = 0.35  # from the disc to the fovea, as a share of a 45-degree field
# The target's distance from the middle, in shares of the frame's shorter side. Past the first it is too far
# off; within the second it gives no direction.
MAX_OFFSET, MIN_OFFSET = 0.2, 0.05

DIRECTIONS = ("left", "right", "up", "down")
# The first that applies is given.
ADVICE = {
    "bgr": "The picture is blue where an eye is red. If its channels are in BGR order, give RGB.",
    "no_retina": "No retina is in view. Centre the camera on the open eye's pupil, and move in.",
    **{way: f"Aim further {way}." for way in DIRECTIONS},
    "hidden": "Part of the retina is hidden. Hold the lids apart, and centre the camera on the pupil.",
    "too_small": "The retina is too small in the frame. Move in, or zoom in.",
    "odd_colours": "The colours are not a retina's. Check the exposure and the white balance.",
    "too_dark": "The picture is too dark. Raise the light, or wait for the pupil to widen.",
    "glare": "There is glare. Centre the camera on the pupil, and lower the light.",
    "stray_light": quality.FUNDUS.faults["stray_light"].advice,
    "blurred": "The retina is out of focus. Adjust the focus.",
    "lost": "Ask the patient to look straight into the camera.",
    "ready_grey": "Hold still, and take the colour photo.",
    "ready": "Hold still, and take the photo.",
}


class PreparedFrame(NamedTuple):
    survey_view: Tensor
    frame_green: Tensor  # float (1, 1, 256, 256), of the field
    frame_coarse: Tensor  # float (1, 3, 64, 64)
    frame_box: Tensor  # the field's left, top and side, in the full-size frame's pixels
    frame_is_grey: Tensor


def prepare_frame(photo: Tensor, photo_size: Tensor) -> PreparedFrame:
    """Like `survey.prepare`, but straight to the survey's size. `photo` is uint8 (H, W, 3)."""
    size = torch.stack([size_of(photo, 1), size_of(photo, 0)])
    _, low, high = field.find_field(photo, size)
    square, box = field.cut_square(photo, low, high, views.SURVEY_VIEW_PX)
    coarse = shrink(square, views.COARSE)
    colour = coarse.mean((0, 2, 3))
    return PreparedFrame(
        views.survey_view(square.float()),
        square[:, 1:2].float(),
        coarse,
        field.at_full_size(box, photo, photo_size),
        colour.max() - colour.min() <= MOST_GREY_SPREAD * colour.max(),
    )


class Tinted(NamedTuple):
    survey_view: Tensor


def tint_frame(frame_green: Tensor, frame_coarse: Tensor) -> Tinted:
    """Shows a grey frame to the survey in a retina's colours, since it is trained to reject grey pictures."""
    level = views.field_level(frame_coarse).clamp(min=views.USUAL_LEVEL / views.MOST_GAIN)
    mean = views.local_mean(frame_coarse[:, 1:2], views.inner_field(frame_coarse))
    # The mean runs on past the field's rim, where the surround must stay black.
    within = enlarge(mean, views.SURVEY_VIEW_PX).minimum(3 * frame_green)
    planes = torch.cat([frame_green, within], 1).view(2, -1)
    pixels = ((torch.tensor(FALSE_COLOUR) / level.view(1, 1)) @ planes).clamp(0, 255)
    return Tinted(views.survey_view(pixels).view(1, 3, views.SURVEY_VIEW_PX, views.SURVEY_VIEW_PX))


class Guidance(NamedTuple):
    frame_ready: Tensor
    frame_advice: Tensor  # int32: an index into ADVICE
    frame_sharpness: Tensor
    frame_has_aim: Tensor
    frame_aim: Tensor  # (x, y) from the frame's middle to the target, as shares of its width and height
    frame_merit: Tensor  # a host keeps the frame with the highest; 0 for one that shows no retina


def interpret_frame(
    verdict_maps: Tensor,
    landmark_maps: Tensor,
    frame_green: Tensor,
    frame_coarse: Tensor,
    frame_box: Tensor,
    frame_is_grey: Tensor,
    photo_size: Tensor,
    min_quality: Tensor,
) -> Guidance:
    verdicts, is_grey = verdict_maps[0].mean((1, 2)).sigmoid(), frame_is_grey > 0
    # A survey without the ninth verdict leaves a hidden retina to the gauges.
    names, padded = (*quality.VERDICTS, quality.RETINA_HIDDEN), torch.cat([verdicts, torch.zeros(1)])
    likely = dict(zip(names, (padded > 0.5).unbind(), strict=False))
    points, belief = landmarks.locate(landmark_maps[0])
    believed = belief >= quality.MIN_LANDMARK_BELIEF
    found = believed & (verdicts[quality.OUT_OF_VIEW] <= 0.5)
    has_both, has_one = found[0] & found[1], found[0] | found[1]

    # Odd colours make the survey doubt a retina, and false ones make it too trusting, so landmarks count too.
    is_bgr, is_lit = looks_bgr(frame_coarse), views.field_level(frame_coarse).sum() >= MIN_LEVEL
    shows_retina = is_lit & ~is_bgr & (has_both | (~likely["not_fundus"] & (has_one | ~is_grey)))
    lit = gauges.lit_cells(frame_coarse)
    detail, sharpness = measure_focus(frame_green, gauges.away_from_the_rim(lit))
    is_poor, cause = (1 - verdicts[0]) * (1 - verdicts[1]) < min_quality, verdicts[2:6].argmax()
    is_blamed = {name: is_poor & (cause == at) for at, name in enumerate(quality.CAUSES)}
    # The survey also calls a dark retina hidden.
    is_hidden = likely[quality.RETINA_HIDDEN] & ~likely["too_dark"]
    is_hidden = is_hidden | (gauges.wholeness(lit) < quality.MIN_WHOLENESS)
    is_framed = has_both & (gauges.central_coverage(lit, points) >= quality.MIN_CENTRAL_COVERAGE)

    offset_px = frame_box[:2] + target_of(points, believed, found, is_hidden) * frame_box[2] - photo_size / 2
    # With no landmark the target is the middle of what is lit, which a lid moves up or down.
    offset_px = offset_px * torch.stack([torch.tensor(1.0), has_one.float()])
    offset = offset_px.square().sum().sqrt() / photo_size.min()
    # A lid or a poor picture also hides the landmarks, so unless the aim is far off, those are mended first.
    is_clear = ~is_hidden & ~is_poor & (detail >= MIN_DETAIL)
    must_move = shows_retina & ((offset > MAX_OFFSET) | (is_clear & ~is_framed & (offset > MIN_OFFSET)))
    way = torch.stack([-offset_px, offset_px], 1).flatten().argmax()

    holds = is_blamed | {
        "bgr": is_bgr,
        "no_retina": ~shows_retina,
        **{name: must_move & (way == at) for at, name in enumerate(DIRECTIONS)},
        "hidden": is_hidden,
        "too_small": frame_box[2] < quality.MIN_FIELD_PX,
        "odd_colours": likely["not_fundus"],
        "blurred": is_blamed["blurred"] | (detail < MIN_DETAIL),
        "lost": ~is_framed,
        "ready_grey": is_grey,
        "ready": ~is_grey,
    }
    advice = torch.stack([holds[name] for name in ADVICE]).float().argmax()
    ready = advice >= list(ADVICE).index("ready_grey")

    # Each of these outranks all that follow it: only colour can be screened, and a lid's edge is sharp.
    rank = (torch.stack([~is_grey, ~is_hidden, ready]).float() * torch.tensor([4.0, 2, 1])).sum()
    centred = sharpness / (1 + offset * offset)  # too slight to outweigh a visible change of focus
    merit = shows_retina * (1 + rank + centred / (1 + centred))
    return Guidance(ready, advice.int(), sharpness * shows_retina, must_move, offset_px / photo_size, merit)


def target_of(points: Tensor, believed: Tensor, found: Tensor, is_hidden: Tensor) -> Tensor:
    """The (x, y) in the field's square that belongs in the middle of the frame.

    `points` (2, 2) are the disc and the fovea. One that is `believed` (2,) has a clear peak. One that is also
    `found` is well in view; any other peak is taken to be at the rim, unless something may hide the landmark.
    """
    disc, fovea = points.unbind()
    known = found | (believed & ~is_hidden)
    # A fovea that is neither seen nor hidden lies past the side that the disc is nearer to.
    beyond = torch.where(is_hidden, 0.5, disc[0] + USUAL_SPAN * (disc[0] - 0.5).sign())
    fovea = torch.where(known[1], fovea, torch.stack([beyond, disc[1]]))
    disc = torch.where(known[0], disc, fovea)
    place = torch.where(found[0], TARGET_PLACE, TARGET_PLACE / 2)
    return torch.where(found[0] | found[1], disc + place * (fovea - disc), 0.5)


def looks_bgr(coarse: Tensor) -> Tensor:
    """Whether the field (1, 3, 64, 64) is blue, inside dark corners."""
    red, green, blue = coarse.mean((0, 2, 3)).unbind()
    corners = highest(coarse[..., :: views.COARSE - 1, :: views.COARSE - 1], 1)
    return (4 * blue > 5 * red) & (blue > green) & (4 * corners.max() < blue)
