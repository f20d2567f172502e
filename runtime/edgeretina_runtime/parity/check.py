"""`edgeretina parity`: the check against a reference file or the golden case, and its reports."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from pathlib import Path

from ..bundle.golden import golden_pixels
from ..bundle.pipeline import Pipeline
from ..photo import PhotoSource
from .compare import Verdict
from .figures import digits
from .golden import check_golden
from .reference_file import ReferenceFile
from .replay import replay

PROBLEMS_PRINTED = 10


def check_parity(
    pipeline: Pipeline,
    reference: str | Path | None = None,
    changes: Iterable[str] = (),
    out: Path | None = None,
) -> Verdict:
    """Checks against the file `reference`, or else the golden case. Writes parity.json and .html to `out`."""
    file = None if reference is None else ReferenceFile.open(reference)
    if out:
        out.mkdir(parents=True, exist_ok=True)
        # Delete the old reports first, so that a check that crashes cannot leave an earlier pass behind.
        for name in ("parity.json", "parity.html"):
            (out / name).unlink(missing_ok=True)
    if file:
        from tqdm import tqdm

        cases = tqdm(file.cases(), total=len(file.sources), unit="photo", leave=False, disable=None)
        verdict = replay(pipeline, file.recording, cases, changes)
    else:
        verdict = check_golden(pipeline, changes)
    if out:
        _write(verdict, file.photo if file else lambda _: golden_pixels(pipeline.bundle), out)
    return verdict


def summary(verdict: Verdict) -> str:
    reference, device = verdict.context["reference"]["machine"], verdict.context["device"]
    lines = [
        f"Reference: {reference['backend']} on {reference['device']}. This device: {device['backend']} "
        f"on {device['processor']}, {device['precision']}. Photos: {len(verdict.photos)}.",
        f"  {'':28}{'worst':>11}{'median':>11}{'budget':>8}",
        *(
            f"  {name:28}{digits(figure['worst']):>11}{digits(figure['median']):>11}{figure['budget']:8g}"
            for name, figure in verdict.figures().items()
        ),
    ]
    if allowed := sum(any(flip.allowed for flip in photo.flips) for photo in verdict.photos):
        lines.append(
            f"Photos with a decision that differs where the reference is near its cut-off: {allowed}."
        )
    lines += [f"Note: {note}" for note in verdict.notes]
    lines += verdict.problems[:PROBLEMS_PRINTED]
    if len(verdict.problems) > PROBLEMS_PRINTED:
        lines.append(f"And {len(verdict.problems) - PROBLEMS_PRINTED} more problems.")
    return "\n".join([*lines, "Parity passed." if verdict.passed else "Parity FAILED."])


def _write(verdict: Verdict, photo_of: Callable[[str], PhotoSource], out: Path) -> None:
    from .page import render_page

    (out / "parity.json").write_text(json.dumps(verdict.to_dict(per_photo=True), indent=1) + "\n", "utf-8")
    (out / "parity.html").write_text(render_page(verdict, photo_of), "utf-8", "backslashreplace")
