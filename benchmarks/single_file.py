"""The single file against its bundle: outcomes, outputs and time. Exits with 1 if an outcome differs.

python benchmarks/single_file.py [--photos N] [--pictures FOLDER] [--bundle BUNDLE] [--threads 1] [--cpu-time]

Both get the same decoded pixels, and take turns at going first. Every other photo is also enlarged to about
12 megapixels, which the bundle's host shrinks and the file takes whole.
"""

import argparse
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from harness import DATA

import cv2
import numpy as np

from edgeretina import PhotoError, Screener
from edgeretina_export.package.single_file import to_single_file
from edgeretina_runtime.backends.interface import Tensors
from edgeretina_runtime.backends.onnx_cpu import load_model
from edgeretina_runtime.datasets.splits import in_turns, split_rows
from edgeretina_runtime.photo import PHOTO_SUFFIXES, read_photo
from edgeretina_runtime.results.examine import Stated

UNSEEN = ("diaretdb0", "hygd")
LARGE_PIXELS = 12e6


def chosen_photos(count: int, pictures: Path | None) -> list[Path]:
    manifests = [path for path in sorted(DATA.glob("*/manifest.csv")) if path.parent.name not in UNSEEN]
    photos = [row.photo for row in in_turns(split_rows(manifests)["val"])[:count]]
    others = sorted(pictures.iterdir()) if pictures else []
    return photos + [path for path in others if path.suffix.lower() in PHOTO_SUFFIXES]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=200, help="how many `val` rows")
    parser.add_argument("--pictures", type=Path, help="a folder of further pictures")
    parser.add_argument("--bundle")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not idle")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    pipeline = Screener(options.bundle, "onnxruntime", threads=options.threads).pipeline
    manifest, content = pipeline.manifest, to_single_file(pipeline.bundle)
    graphs = pipeline.plan(manifest.tasks)

    start = clock()
    single = load_model(content, "the single file", options.threads)
    loading = {"file": clock() - start}
    for graph in graphs:
        pipeline.runner(graph)
    loading["bundle"] = clock() - start - loading["file"]

    def bundle(feed: Tensors) -> Tensors:
        try:
            return pipeline.run(graphs, feed)
        except PhotoError as error:
            refusals = manifest.labels["refusals"]
            return {"outcome": np.asarray(0), "refusal": np.asarray(refusals.index(str(error)))}

    def outcome(tensors: Tensors) -> str:
        return manifest.labels["outcomes"][tensors["outcome"]] or "refused"

    seconds: dict[str, list[float]] = {"file": [], "bundle": []}
    counts, outcomes = Counter[str](), Counter[str]()
    for index, path in enumerate(chosen_photos(options.photos, options.pictures)):
        photo = read_photo(path, manifest.working_size_px)
        feed, found = Stated().inputs(photo, manifest), {}
        turns = [("file", single), ("bundle", bundle)][:: -1 if index % 2 else 1]
        for name, run in turns * (1 if index else 2):  # the first pass of all warms up
            start = clock()
            found[name] = run(feed)
            seconds[name][index:] = [clock() - start]
        ours, theirs = found["file"], found["bundle"]
        unequal = [name for name in ours if name in theirs and not np.array_equal(ours[name], theirs[name])]
        if unequal:
            print(f"{path}: {outcome(ours)} against {outcome(theirs)}; {', '.join(unequal)} differ")
        outcomes[outcome(theirs)] += 1
        counts.update(same=int(outcome(ours) == outcome(theirs)), identical=int(not unequal))
        if index % 2:
            scale = (LARGE_PIXELS / photo.pixels[..., 0].size) ** 0.5
            large = cv2.resize(photo.pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
            shrunk = outcome(bundle(Stated().inputs(read_photo(large, manifest.working_size_px), manifest)))
            whole = outcome(single({"photo": large}))
            counts.update(large=1, same_unshrunk=int(whole == shrunk))
            if whole != shrunk:
                print(f"{path}, enlarged: {whole} whole, against {shrunk} shrunk")

    total, ratios = outcomes.total(), np.divide(seconds["file"], seconds["bundle"])
    rows = {
        "The bundle's outcomes": ", ".join(f"{count} {name}" for name, count in outcomes.most_common()),
        "The same outcome": f"{counts['same']} of {total}",
        "Every output the same, bit for bit": f"{counts['identical']} of {total}",
        "The same outcome at 12 MP, whole and shrunk": f"{counts['same_unshrunk']} of {counts['large']}",
        "Median ms a photo, file and bundle": ", ".join(
            f"{1000 * statistics.median(each):.1f}" for each in seconds.values()
        ),
        "The file's time over the bundle's: quartiles": ", ".join(
            f"{each:.3f}" for each in np.quantile(ratios, [0.25, 0.5, 0.75])
        ),
        "Seconds to load, file and bundle": ", ".join(f"{each:.2f}" for each in loading.values()),
    }
    print(
        "| Figure | Value |\n| --- | --- |",
        *(f"| {name} | {text} |" for name, text in rows.items()),
        sep="\n",
    )
    return int(counts["same"] < total)


if __name__ == "__main__":
    sys.exit(main())
