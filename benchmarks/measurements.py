"""The measurements beside PVBM's, on DRIVE's labelled masks. Needs `pip install --no-deps pvbm`."""

import sys
from functools import partial
from typing import Any

from harness import DATA, alternate, print_table

import numpy as np
from PVBM.CentralRetinalAnalysis import CREVBMs
from PVBM.FractalAnalysis import MultifractalVBMs
from PVBM.GeometryAnalysis import GeometricalVBMs
from skimage.morphology import skeletonize

from edgeretina import Screener, measure
from edgeretina_runtime.datasets.labels import ARTERY, UNSURE, VEIN, read_av_mask
from edgeretina_runtime.datasets.manifests import read_manifest
from edgeretina_runtime.measurements.table import name_measurements

PHOTOS = 3


def with_pvbm(mask: Any, centre: tuple[float, float], diameter_px: float) -> None:
    disc = (round(centre[0]), round(centre[1]), round(diameter_px / 2))
    for kind in (ARTERY, VEIN):
        vessels = np.isin(mask, (kind, UNSURE)).astype(float)
        skeleton = skeletonize(vessels).astype(float)
        GeometricalVBMs().compute_geomVBMs(vessels, skeleton, *disc)
        CREVBMs().compute_central_retinal_equivalents(vessels, skeleton, *disc, artery=kind == ARTERY)
        MultifractalVBMs().compute_multifractals(vessels)


def main() -> None:
    sys.setrecursionlimit(100_000)  # PVBM follows vessels by recursion
    screener = Screener(backend="onnxruntime", threads=1)
    manifest = screener.bundle.manifest

    def within_a_screening(tensors: Any) -> object:
        return name_measurements(
            screener.pipeline.run([manifest.graph("interpret_measurements")], tensors), manifest
        )

    for row in read_manifest(DATA / "drive" / "manifest.csv")[:PHOTOS]:
        result, tensors = screener.trace(row.photo)
        assert result.disc
        mask = read_av_mask(row.file("av"))
        calls = {
            "PVBM": partial(with_pvbm, mask, result.disc.center, result.disc.diameter_px),
            "`measure`": partial(measure, mask, result.disc.mask),
            "within a screening": partial(within_a_screening, tensors),
        }
        print(f"\n{row.photo.name}")
        print_table(alternate(calls, 3))


if __name__ == "__main__":
    main()
