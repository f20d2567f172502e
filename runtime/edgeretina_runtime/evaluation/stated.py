"""Thresholds that the user states, in place of fitted ones."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..bundle.manifest import BundleManifest
from ..datasets.own_classes import class_name, phrase_classes
from ..errors import UsageError


def stated_thresholds(texts: Iterable[str], manifest: BundleManifest) -> dict[str, float]:
    """Reads each "NAME=P" into a threshold by class. A "P" alone is for every disease that is not named."""
    classes = manifest.labels["diseases"]
    for_all: dict[str, float] = {}
    named: dict[str, float] = {}
    for text in texts:
        given, _, number = text.rpartition("=")
        try:
            value = float(number)
        except ValueError:
            value = 0
        if not 0 < value < 1:
            raise UsageError(
                f"--threshold {text} cannot be used. Give a probability above 0 and below 1, "
                "such as 0.2 or glaucoma=0.2."
            )
        spellings = (given, class_name(given), "_".join(phrase_classes([given])))
        if not given:
            for_all = {name: value for name in classes if name != "normal"}
        elif name := next((each for each in spellings if each in classes), None):
            named[name] = value
        else:
            raise UsageError(f"--threshold {text} names no class. Give one of: {', '.join(classes)}.")
    if "normal" in named and not has_min_normal(manifest):
        raise UsageError("This bundle is too old for a threshold on normal. Export its runs again.")
    return for_all | named


def with_stated(
    settings: Mapping[str, Any], manifest: BundleManifest, stated: Mapping[str, float]
) -> dict[str, Any]:
    """A disease refers from its threshold. That of `normal` is the least probability that clears a photo."""
    pairs = zip(manifest.labels["diseases"], settings["thresholds"], strict=True)
    thresholds = [old if name == "normal" else stated.get(name, old) for name, old in pairs]
    least = {"min_normal": stated["normal"]} if "normal" in stated else {}
    return {**settings, "thresholds": thresholds, **least}


def has_min_normal(manifest: BundleManifest) -> bool:
    """A bundle of format 1 has none."""
    return "min_normal" in manifest.graph("interpret_diseases").inputs
