"""What training presumes where a manifest is silent. No score ever counts a presumed label."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edgeretina_runtime.datasets.labels import eye_labels, quality_label
from edgeretina_runtime.datasets.manifests import Row

PRESUMED_NORMAL, PRESUMED_DISEASE = 0.92, 0.005
_WITH_LESIONS = ("diabetic_retinopathy", "vascular_occlusion", "hypertensive_retinopathy")
# These bring none of the four kinds of lesion. Some look like them, which makes them good negatives.
_WITHOUT_LESIONS = ("glaucoma", "cataract", "myopia", "drusen", "myelinated_fibres", "epiretinal_membrane")


def is_presumed_healthy(row: Row) -> bool:
    """Whether the eye is a control: free of the one disease that its set was graded for."""
    normal, retinopathy, glaucoma = eye_labels(row, ["normal", "diabetic_retinopathy", "glaucoma"])
    is_control = np.isnan(retinopathy) != np.isnan(glaucoma) and 0 in (retinopathy, glaucoma)
    is_unsaid = np.isnan(normal) and "normal" not in row.cells
    return bool(is_unsaid and is_control and quality_label(row) != "reject")


def presumed_labels(row: Row, classes: Sequence[str]) -> NDArray[np.float32]:
    """`eye_labels`, where a control is most likely healthy, and a rejected photo does not show health."""
    labels, is_normal = eye_labels(row, classes), np.equal(classes, "normal")
    if quality_label(row) == "reject":
        return np.where(np.isnan(labels) & is_normal, np.float32(0), labels)
    if is_presumed_healthy(row):
        presumed = np.where(is_normal, PRESUMED_NORMAL, PRESUMED_DISEASE)
        return np.where(np.isnan(labels), presumed, labels).astype(np.float32)
    return labels


def has_lesions(row: Row) -> float:
    """1 if the diagnosis implies lesions, 0 if it implies none, and otherwise NaN."""
    names = ["normal", "amd", *_WITH_LESIONS, *_WITHOUT_LESIONS]
    label = dict(zip(names, eye_labels(row, names), strict=True))
    if label["diabetic_retinopathy"] == 1:
        return 1.0
    is_free = (
        all(label[name] == 0 for name in _WITH_LESIONS)
        and any(label[name] == 1 for name in _WITHOUT_LESIONS)
        and (label["amd"] != 1 or label["drusen"] == 1)
    )
    return 0.0 if is_free or label["normal"] == 1 or is_presumed_healthy(row) else np.nan
