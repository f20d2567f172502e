"""Results whose maps are drawn, so that where each mark belongs follows from geometry."""

import json

import numpy as np

from edgeretina_runtime.batch.log import ResultLog
from edgeretina_runtime.batch.tables import Tables
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.drawing.placement import PlacedMap
from edgeretina_runtime.measurements.catalogue import Measurement
from edgeretina_runtime.results.outputs import Mask, Outputs
from edgeretina_runtime.results.result import Disease, Quality, Result

GREY = (100, 100, 100)
DECLARED = Bundle.open().manifest.outputs
CLASS_COUNT = 15  # in the shipped bundle


def drawn_result(**changes):
    """A grey photo of 1000 x 800, decoded at half size, whose field is the square from x = 100 to 900.

    An artery runs along y = 50 and a vein along y = 750, each 20 wide. The disc, at (400, 400), has a
    radius of 60 and its cup one of 30. The fovea is at (800, 400). Glaucoma is seen in the top left quarter.
    """
    size, field = (1000, 800), (100, 0, 800)
    vessels = np.zeros((2, 80, 80), np.uint8)
    vessels[0, 4:6] = vessels[:, 74:76] = 255
    radius = np.hypot(*(np.indices((200, 200)) - 99.5))
    disc = ((np.array([60, 30])[:, None, None] - radius + 0.5).clip(0, 1) * 255).astype(np.uint8)
    evidence = np.zeros((1, 14, 14), np.uint8)
    evidence[0, :7, :7] = 255
    seen = PlacedMap(evidence, field, size)
    found = {
        "vessels": Mask(PlacedMap(vessels, field, size), [0.05]),
        "disc": Mask(PlacedMap(disc, (300, 300, 200), size), []),
        **{
            "disc_center": (399.5, 399.5),
            "disc_diameter": 120,
            "cup_to_disc_ratio": 0.5,
            "fovea": (800, 400),
        },
    }
    for name in changes.keys() & found.keys():  # None takes one away
        found[name] = changes.pop(name)
    found = {name: value for name, value in found.items() if value is not None}
    fields = {
        "source": "clinic/eye.jpg",
        "width": size[0],
        "height": size[1],
        "outcome": "refer",
        "quality": Quality(0.9, [], []),
        "field_box": field,
        "backend": "onnxruntime",
        "bundle_sha256": "0" * 64,
        "pixels": np.full((400, 500, 3), GREY, np.uint8),
        "diseases": {
            "normal": Disease(0.2, False, seen),
            "cataract": Disease(0.001, False, seen),
            "glaucoma": Disease(0.75, True, seen),
        },
        "outputs": Outputs([each for each in DECLARED if each.name in found], found),
        "eye": "left",
        "eye_seen": "left",
        "measurements": {
            "crae": Measurement(0.085, "disc diameters", microns=153.2),
            "avr": Measurement(None, "ratio", "too_few_veins"),
            "artery_bifurcations": Measurement(12, "count"),
            "vein_bifurcations": Measurement(0, "count"),
        },
    }
    return Result(**fields | changes)


def drawn_row(**changes):
    """A line of `results.jsonl`. A change that is no field of a result goes into the line as it is."""
    own = {name: changes.pop(name) for name in changes.keys() - Result.__dataclass_fields__.keys()}
    result = drawn_result(**changes)
    thresholds = {"glaucoma": 0.3, "cataract": 0.4, "normal": 0.5}
    return result.to_dict() | {"eye_stated": result.eye, "thresholds": thresholds} | own


def drawn_patient(patient, left=None, right=None, **cells):
    """The rows of a patient whose eyes have these outcomes."""
    return [
        drawn_row(
            source=f"{patient}{eye[0]}.jpg",
            outcome=outcome,
            eye=eye,
            eye_seen=eye,
            patient=patient,
            manifest=cells,
            **({} if outcome == "refer" else {"diseases": {}}),
        )
        for eye, outcome in (("left", left), ("right", right))
        if outcome
    ]


def write_results(out, rows, pipeline):
    """Writes a result folder with its tables and report. A row needs only what the test is about."""
    with (out / "results.jsonl").open("w") as file:
        for number, row in enumerate(rows):
            usual = {"photo_id": str(number), "photo_sha256": str(number), "bundle_sha256": "0" * 64}
            usual |= {"location": None, "folder_location": "out", "options": {"tasks": None}}
            usual |= {"eye_stated": None, "screened_at": "2026-01-05T10:30:00.000+00:00"}
            if "patient" in row:
                usual |= {"manifest_id": "m", "paired_by": "m.csv"}
            print(json.dumps(usual | row), file=file)
    (tables := Tables(ResultLog(out), pipeline)).update()
    return tables
