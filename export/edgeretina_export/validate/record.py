"""Recording the reference's answers: a bundle's golden case, and the files that `edgeretina parity` reads."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.errors import PhotoError
from edgeretina_runtime.parity.answers import Answers, capture
from edgeretina_runtime.parity.golden import make_golden
from edgeretina_runtime.parity.reference_file import ReferenceFile, save_reference
from edgeretina_runtime.parity.replay import Recording, describe_machine
from edgeretina_runtime.screening.screener import Screener
from edgeretina_training.data.synthetic_lesions import draw_lesions

from ..specs.examination import Examination
from ..specs.torch_backend import TorchBackend

LESION_ROUNDS = 6  # enough to make the retinopathy plain
PATCH_SHARE = 0.4  # of the golden photo's side; a bundle stores only this square of the diseased photo


def record(
    photos: Iterable[Path],
    runs: Iterable[str | Path],
    out: str | Path,
    on_error: Callable[[PhotoError], None],
    bundle: str | Path | None = None,
) -> ReferenceFile:
    """Writes a reference file. `bundle` supplies missing networks, and its settings if the classes match."""
    examination, lender = Examination.from_runs(runs, bundle), Bundle.open(bundle)
    same_classes = lender.manifest.labels.get("diseases") == examination.draft.manifest.labels["diseases"]
    if same_classes and lender.manifest.has_format1_graphs:
        examination = examination.in_the_graphs_of(lender)
    reference = examination.reference(lender.manifest.settings if same_classes else None)

    def cases() -> Iterator[tuple[Answers, bytes]]:
        for photo in tqdm(photos, unit="photo", leave=False, disable=None):
            try:
                yield capture(reference.pipeline, photo), photo.read_bytes()
            except PhotoError as error:
                on_error(error)

    return save_reference(out, describe_recording(reference), cases())


def record_golden(
    examination: Examination, settings: dict[str, Any], budget: Mapping[str, float]
) -> dict[str, bytes]:
    """The golden case's files. Only a fundus bundle has a diseased photo."""
    reference, photo = examination.reference(settings), examination.photo
    diseased = _with_retinopathy(photo) if reference.bundle.manifest.kind == "fundus" else None
    return make_golden(reference.pipeline, describe_recording(reference), photo, diseased, budget)


def _with_retinopathy(photo: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Draws haemorrhages and exudates around the middle of the photo, where its macula is."""
    random, drawn, diseased = np.random.default_rng(0), photo, photo.copy()
    for _ in range(LESION_ROUNDS):
        drawn = draw_lesions(random, drawn, referable=True)
    margin = round(len(photo) * (1 - PATCH_SHARE) / 2)
    diseased[margin:-margin, margin:-margin] = drawn[margin:-margin, margin:-margin]
    return diseased


def describe_recording(reference: Screener) -> Recording:
    manifest, backend = reference.bundle.manifest, reference.pipeline.backend
    assert isinstance(backend, TorchBackend), "a reference comes from `Examination.reference`"
    networks = {
        name: {"weights_sha256": training["weights_sha256"], "run_by": backend.runs(name)}
        for name, training in manifest.training.items()
    }
    machine = describe_machine(reference.pipeline) | backend.describe()
    return Recording(manifest.settings, manifest.labels["diseases"], networks, machine)
