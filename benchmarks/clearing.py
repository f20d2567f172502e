"""How often a photo that cannot show health is cleared, and what the checks cost in retakes.

python benchmarks/clearing.py [--bundle BUNDLE] [--split val] [--browser]

The faults here are drawn in other ways than those that train the survey. With --browser, the JavaScript
host screens each photo in Chromium.
"""

import argparse
import contextlib
import io
import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from harness import DATA

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from edgeretina import PhotoError, Result, Screener
from edgeretina_runtime.datasets.labels import eye_labels
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.datasets.splits import split_rows
from edgeretina_runtime.evaluation.scoring import wilson_interval

type Spoil = Callable[[Image.Image, Result, int], Image.Image]  # the number picks the fault's form
type Screen = Callable[..., dict[str, Any]]  # a photo and options, to the result's dictionary

TRACE = Path(__file__).resolve().parents[1] / "runtime" / "js" / "scripts" / "trace.js"
PHOTOS_PER_SET = 12
COVERS = [(0, 0, 0), (196, 140, 112), (25, 10, 6), (245, 235, 220), (120, 70, 50)]
TINTS = [(1.8, 1.6, 1.25), (1.0, 1.8, 0.9), (2.0, 1.0, 0.5), (1.5, 1.0, 0.7), (1.2, 1.2, 0.4)]


def covered(
    photo: Image.Image, shape: str, box: Sequence[float], colour: tuple[int, ...], edge_px: float
) -> Image.Image:
    mask = Image.new("L", photo.size)
    getattr(ImageDraw.Draw(mask), shape)(box, fill=255)
    lit = photo.convert("L").point(lambda level: 255 * (level > 8))
    cover = Image.composite(Image.new("RGB", photo.size, colour), photo, lit)
    return Image.composite(cover, photo, mask.filter(ImageFilter.GaussianBlur(edge_px)))


def blurred(photo: Image.Image, clean: Result, _: int) -> Image.Image:
    return photo.filter(ImageFilter.GaussianBlur(0.005 * clean.field_box[2]))


def macula_blurred(photo: Image.Image, clean: Result, form: int) -> Image.Image:
    (x, y), side = clean.fovea, clean.field_box[2]
    radius, mask = side * (0.18, 0.24)[form % 2], Image.new("L", photo.size)
    ImageDraw.Draw(mask).ellipse((x - radius, y - radius, x + radius, y + radius), fill=255)
    smeared = photo.filter(ImageFilter.GaussianBlur(side * (0.005, 0.008, 0.012)[form % 3]))
    return Image.composite(smeared, photo, mask.filter(ImageFilter.GaussianBlur(side / 50)))


def third_hidden(photo: Image.Image, clean: Result, form: int) -> Image.Image:
    """From each side in turn, by a crop or under one of COVERS."""
    left, top, side = clean.field_box
    (x0, y0), (x1, y1) = np.clip([(left, top), (left + side, top + side)], 0, photo.size)
    across, down, (width, height) = (x1 - x0) / 3, (y1 - y0) / 3, photo.size
    gone, kept = [
        ((0, 0, width, y0 + down), (0, y0 + down, width, height)),
        ((0, y1 - down, width, height), (0, 0, width, y1 - down)),
        ((0, 0, x0 + across, height), (x0 + across, 0, width, height)),
        ((x1 - across, 0, width, height), (0, 0, x1 - across, height)),
    ][form % 4]
    cover = form // 4 % (len(COVERS) + 1)
    return (
        covered(photo, "rectangle", gone, COVERS[cover], side / 100)
        if cover < len(COVERS)
        else photo.crop(kept)
    )


def blood_over_the_macula(photo: Image.Image, clean: Result, form: int) -> Image.Image:
    (x, y), radius = clean.fovea, clean.field_box[2] * (0.09, 0.12, 0.15)[form % 3]
    box = (x - radius, y - radius, x + radius, y + radius)
    return covered(photo, "ellipse", box, [(110, 18, 12), (75, 10, 10)][form % 2], radius / 30)


def tinted_grey(photo: Image.Image, _: Result, form: int) -> Image.Image:
    grey = np.asarray(photo.convert("L") if form % 2 else photo.getchannel("G"))[..., None]
    own_colour = np.mean(photo, (0, 1)) / grey.mean()
    tint = own_colour if form % 3 else TINTS[form % len(TINTS)]
    tinted = Image.fromarray((grey * tint).clip(0, 255).astype(np.uint8))
    return as_jpeg(tinted, quality) if (quality := (0, 85, 75, 50, 30)[form % 5]) else tinted


def as_jpeg(photo: Image.Image, quality: int) -> Image.Image:
    photo.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


HIDING_HEALTH: dict[str, Spoil] = {
    "blurred by 0.5% of the field": blurred,
    "only the macula is blurred": macula_blurred,
    "a third is hidden": third_hidden,
    "blood covers the macula": blood_over_the_macula,
    "grey and tinted": tinted_grey,
}
HIDING_DISEASE: dict[str, Spoil] = {
    "half as bright": lambda photo, *_: photo.point(lambda level: level // 2),
    "saved at JPEG quality 30": lambda photo, *_: as_jpeg(photo, 30),
    "reduced to 256 colours": lambda photo, *_: photo.quantize(256).convert("RGB"),
}


def report(title: str, outcomes: Iterable[str], *counted: str) -> None:
    counts = Counter(outcomes)
    if total := counts.total():
        hits = sum(counts[outcome] for outcome in counted)
        low, high = wilson_interval(hits, total)
        print(
            f"| {title} | {hits} of {total}, {hits / total:.1%} ({low:.1%} to {high:.1%}) | {dict(counts)} |"
        )


def in_python(screener: Screener, photo: Path | Image.Image, **options: Any) -> dict[str, Any]:
    try:
        return screener.screen(photo, **options).to_dict()
    except PhotoError:
        return {"outcome": "error"}


@contextlib.contextmanager
def in_chromium(screener: Screener) -> Iterator[Screen]:
    with tempfile.TemporaryDirectory() as scratch:
        command = ["node", str(TRACE), str(screener.bundle.folder), scratch]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as node:

            def screen(photo: Path | Image.Image, **options: Any) -> dict[str, Any]:
                assert node.stdin and node.stdout
                if isinstance(photo, Image.Image):
                    picture, photo = photo, Path(scratch, "photo.png")
                    picture.save(photo, compress_level=0)
                node.stdin.write(json.dumps({"photo": str(photo), "options": options}).encode() + b"\n")
                return json.loads(node.stdout.readline()).get("result", {"outcome": "error"})

            yield screen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--browser", action="store_true")
    options = parser.parse_args()
    screener = Screener(options.bundle, threads=1)
    host = in_chromium(screener) if options.browser else contextlib.nullcontext(partial(in_python, screener))
    with host as screen:
        print_table(screener, screen, options.split)


def print_table(screener: Screener, screen: Screen, split: str) -> None:
    """`screener` chooses the photos to spoil and finds their landmarks. `screen` gives every figure."""

    def rows(name: str, label: str | None = None, value: int = 1) -> list[Row]:
        found = split_rows([DATA / name / "manifest.csv"])[split]
        return [row for row in found if not label or eye_labels(row, [label])[0] == value]

    def outcome(photo: object) -> str:
        return screen(photo, tasks=["diseases"])["outcome"]

    def screened(chosen: Iterable[list[Row]], wanted: str) -> list[tuple[Image.Image, Result]]:
        photos = [Image.open(row.photo).convert("RGB") for each in chosen for row in each[:PHOTOS_PER_SET]]
        results = [screener.screen(photo, ["diseases", "landmarks"]) for photo in photos]
        return [pair for pair in zip(photos, results, strict=True) if pair[1].outcome == wanted]

    graded = ("eyepacs", "idrid-grades", "diaretdb0")
    healthy = [rows("odir", "normal"), rows("jsiec", "normal"), rows("refuge", "glaucoma", 0)]
    healthy += [rows(name, "diabetic_retinopathy", 0) for name in graded]
    cleared = screened(healthy, "no_finding")
    print("| Share | Value | Outcomes |\n| --- | --- | --- |")
    for title, spoil in HIDING_HEALTH.items():
        spoiled = (outcome(spoil(*pair, form)) for form, pair in enumerate(cleared))
        report(f"Cleared healthy photos that stay cleared once {title}", spoiled, "no_finding")
    diseased = [rows("odir", "normal", 0), rows("odir", "amd"), rows("jsiec", "normal", 0)]
    referred = screened(diseased + [rows(name, "diabetic_retinopathy") for name in graded], "refer")
    for title, spoil in HIDING_DISEASE.items():
        spoiled = (outcome(spoil(*pair, form)) for form, pair in enumerate(referred))
        report(f"Referred diseased photos that are cleared once {title}", spoiled, "no_finding")

    gaps = []
    for photo, _ in cleared[::4] + referred[::4]:
        upright = screen(photo, tasks=["diseases"])["diseases"]
        turned = screen(photo.rotate(180), tasks=["diseases"], orientation="inverted")["diseases"]
        gaps += [abs(turned[name]["probability"] - upright[name]["probability"]) for name in upright]
    print(f"| A probability's largest gap between a photo and its stated inverse | {max(gaps):.3f} | |")

    rated = {
        quality: [row for row in rows("eyepacs") if row.text("quality") == quality]
        for quality in ("good", "reject")
    }
    faults = (screen(row.photo, tasks=["quality"])["quality"]["reasons"] or ["kept"] for row in rated["good"])
    report("Good EyePACS photos kept", (reasons[0] for reasons in faults), "kept")
    report("EyePACS rejects cleared", (outcome(row.photo) for row in rated["reject"]), "no_finding")
    report("ODIR cataracts cleared", (outcome(row.photo) for row in rows("odir", "cataract")), "no_finding")
    hazy = rows("vietai", "media_opacity")[:60]
    report("VietAI hazy eyes cleared", (outcome(row.photo) for row in hazy), "no_finding")
    for name in ("diaretdb0", "jsiec"):
        gradable = (outcome(row.photo) for row in rows(name) if row.text("quality") != "reject")
        report(f"Retakes of gradable photos in {name}", gradable, "retake", "not_fundus", "error")


if __name__ == "__main__":
    main()
