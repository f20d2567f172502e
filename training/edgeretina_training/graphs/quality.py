"""What a fundus photo must show before it can be judged, and the reasons for a retake."""

import torch
from torch import Tensor

from . import gauges
from .checks import Check, Checklist, Fault, Reading
from .segments import MAX_VESSEL_FRACTION

# What the survey network gives a probability for.
VERDICTS = (
    "not_fundus",
    "ungradable",
    "blurred",
    "too_dark",
    "glare",
    "stray_light",
    "disc_not_in_view",
    "macula_not_in_view",
)
RETINA_HIDDEN = "retina_hidden"  # a ninth verdict, for a survey whose recipe lists it
CAUSES = VERDICTS[2:6]  # the verdicts that say why a photo is ungradable
OUT_OF_VIEW = slice(6, 8)  # of VERDICTS
MIN_FIELD_PX = 224
MIN_LANDMARK_BELIEF = 0.3  # the share of a heat map that must lie near its peak
# The limits on the gauges, set on training and validation photos from ten cameras.
MIN_SHARPNESS = 0.47  # a Gaussian blur of 0.5% of the field's width leaves about 0.41
MIN_MACULAR_SHARPNESS = 0.44  # lower, since the macula's few vessels make the figure less steady
MIN_COLOUR_VARIETY = 0.045
MIN_HUE_VARIETY = 0.1  # a tinted grey picture has up to about 0.08, and a retina about 0.38
MIN_COLOURS = 300  # a palette has at most 256, and a photo shows about 1,700
MIN_WHOLENESS = 0.76  # a camera that clips its field to two thirds of its height leaves 0.78
MIN_CENTRAL_COVERAGE = 0.8
# The fovea is about 16 degrees from the disc. That is 0.29 of a 55-degree field, and 0.2 of an 80-degree one.
MIN_LANDMARK_SPAN = 0.2
SURELY_FUNDUS = 0.75

FUNDUS = Checklist(
    faults={
        "not_fundus": Fault(
            "This does not look like a colour photo of a retina. Check that it is the right file."
        ),
        "blurred": Fault("Focus again, clean the lens, and ask the patient to blink and then hold still."),
        "too_dark": Fault("Raise the flash, or darken the room and wait for the pupil to widen."),
        "glare": Fault(
            "Centre the camera on the pupil, check its distance from the eye, and lower the flash."
        ),
        "stray_light": Fault("Shade the lens and move in until the retina fills the frame."),
        "disc_not_in_view": Fault(
            "Ask the patient to look towards their nose, until the optic disc is in view.",
            can_mimic_disease=False,
            bars_measuring=False,
        ),
        "macula_not_in_view": Fault(
            "Ask the patient to look straight into the camera, to centre the macula.",
            can_mimic_disease=False,
            bars_measuring=False,
        ),
        "retina_hidden": Fault(
            "Part of the retina is hidden. Hold the lids apart, centre the camera, and do not crop.",
            bars_measuring=False,
        ),
        "one_colour": Fault(
            "This looks like a tinted red-free or grey picture. Give a colour photo.", bars_referring=True
        ),
        "field_too_wide": Fault(
            "This looks like a widefield picture or a montage. Give one field of 30 to 55 degrees.",
            bars_referring=True,
        ),
        "too_small": Fault(
            f"The retina is under {MIN_FIELD_PX} pixels across. Use the camera's full-size file."
        ),
        "few_colours": Fault(
            "The picture has few colours, as a GIF, an 8-bit PNG or a poor JPEG has, and that hides faint "
            "lesions. Use the camera's own file.",
            bars_measuring=False,
        ),
        # A vein occlusion or a detachment can hide the vessels too, so a confident finding still refers.
        "no_vessels": Fault(
            "Hardly any vessels can be seen. Focus again; if that does not help, the eye may be hazy."
        ),
    },
    checks={
        "fundus": Check("not_fundus", "the probability that it shows a retina"),
        "size": Check("too_small", "the field's width in pixels"),
        **{cause: Check(cause, "its quality score") for cause in CAUSES},
        "sharpness": Check("blurred", "the sharpness of its vessels"),
        "colour": Check("one_colour", "the variety of its colours"),
        "hue": Check("one_colour", "the change of its hue across the field"),
        "colours": Check("few_colours", "the number of its colours"),
        "disc_in_view": Check("disc_not_in_view", "the probability that the disc is in view"),
        "disc_belief": Check("disc_not_in_view", "the certainty of the disc's place"),
        "macula_in_view": Check("macula_not_in_view", "the probability that the macula is in view"),
        "fovea_belief": Check("macula_not_in_view", "the certainty of the fovea's place"),
        "span": Check("field_too_wide", "the share of the field from the disc to the fovea"),
        "wholeness": Check("retina_hidden", "the share of the field that is lit"),
        "coverage": Check("retina_hidden", "the share that is lit around the disc and the macula"),
        "macular_sharpness": Check("blurred", "the sharpness of the vessels around the fovea"),
        "unhidden": Check("retina_hidden", "the probability that nothing hides the retina"),
        "enough_vessels": Check("no_vessels", "the share of it that is vessel"),
        "enough_background": Check("no_vessels", "the share of it that is not vessel"),
    },
)


def read_survey(
    verdicts: Tensor,
    points: Tensor,
    belief: Tensor,
    field_side_px: Tensor,
    green: Tensor,
    coarse: Tensor,
    colour_count: Tensor,
    min_quality: Tensor,
) -> dict[str, Reading]:
    """Makes a reading for every check except those on the vessels.

    `verdicts` are the probabilities of VERDICTS. `points` (2, 2) and `belief` (2,) are the disc's and the
    fovea's. `green` is that channel of the field at the survey's size, and `coarse` the field at 64 px.
    """
    # A survey without the ninth verdict leaves a hidden retina to the gauges.
    verdicts = torch.cat([verdicts, torch.zeros(1)])
    absent = dict(zip((*VERDICTS, RETINA_HIDDEN), (1 - verdicts).unbind(), strict=False))
    fundus = Reading(absent["not_fundus"], 0.5)
    score = absent["not_fundus"] * absent["ungradable"]
    lit = gauges.lit_cells(coarse)
    inner = gauges.away_from_the_rim(lit)
    sharpness = gauges.sharpness(green, torch.cat([inner, inner * gauges.macula(points)], 1))

    landmarks = {
        "disc_in_view": Reading(absent["disc_not_in_view"], 0.5),
        "disc_belief": Reading(belief[0], MIN_LANDMARK_BELIEF),
        "macula_in_view": Reading(absent["macula_not_in_view"], 0.5),
        "fovea_belief": Reading(belief[1], MIN_LANDMARK_BELIEF),
    }
    both_in_view = torch.stack([each.passes for each in landmarks.values()]).float().min() > 0
    # A poor photo is blamed on each cause that is likely, or else on the likeliest.
    causes = verdicts[2:6]
    is_blamed = ~(causes < causes.max().clamp(max=0.5))
    # Darkness and haze also fail `colour` and `unhidden`, so those apply only to a gradable photo.
    gradable = Reading(score, min_quality)
    # A widefield picture's disc is too small to be sure of. So where the survey doubts the kind of picture,
    # its guesses at the landmarks are enough to measure the field by, unless haze is why it doubts.
    surely_fundus = Reading(absent["not_fundus"], SURELY_FUNDUS)
    span = (points[0] - points[1]).square().sum().sqrt()
    others = {
        "gradable": gradable,
        "surely_fundus": surely_fundus,
        "size": Reading(field_side_px, MIN_FIELD_PX - 1),
        **{cause: Reading(score, min_quality, is_blamed[at]) for at, cause in enumerate(CAUSES)},
        "sharpness": Reading(sharpness[0], MIN_SHARPNESS),
        "macular_sharpness": Reading(sharpness[1], MIN_MACULAR_SHARPNESS, both_in_view),
        "hue": Reading(gauges.hue_variety(coarse, inner), MIN_HUE_VARIETY, gradable.passes),
        "colour": Reading(gauges.colour_variety(coarse, inner), MIN_COLOUR_VARIETY, gradable.passes),
        "colours": Reading(colour_count, MIN_COLOURS, gradable.passes),
        **landmarks,
        "span": Reading(span, MIN_LANDMARK_SPAN, both_in_view | (gradable.passes & ~surely_fundus.passes)),
        "wholeness": Reading(gauges.wholeness(lit), MIN_WHOLENESS),
        "coverage": Reading(gauges.central_coverage(lit, points), MIN_CENTRAL_COVERAGE, both_in_view),
        "unhidden": Reading(absent[RETINA_HIDDEN], 0.5, gradable.passes),
    }
    return {"fundus": fundus} | {
        name: each._replace(applies=fundus.passes & each.applies) for name, each in others.items()
    }


def read_causes(verdicts: Tensor) -> dict[str, Reading]:
    """Measures how close each cause is to being blamed. Parity uses these, and they are not checks."""
    causes = verdicts[2:6]
    rivals = (causes - torch.eye(len(causes))).amax(1).clamp(max=0.5)
    return {f"{name}_blamed": Reading(causes[at], rivals[at]) for at, name in enumerate(CAUSES)}


def read_vessels(is_vessel: Tensor, min_fraction: Tensor) -> dict[str, Reading]:
    """Checks, from each pixel's logit, that there are enough vessels, and no more than a retina can have."""
    fraction = (is_vessel > 0).float().mean()
    return {
        "enough_vessels": Reading(fraction, min_fraction),
        "enough_background": Reading(1 - fraction, 1 - MAX_VESSEL_FRACTION),
    }
