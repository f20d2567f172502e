"""Where an export's thresholds come from: validation rows, folds, the user, or cautious defaults."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from edgeretina_runtime.bundle.manifest import BundleManifest
from edgeretina_runtime.datasets.own_classes import means_healthy
from edgeretina_runtime.evaluation.calibration import (
    DEFAULT_SENSITIVITY,
    MIN_DISEASED,
    TooFewLabels,
    calibrate,
    state_thresholds,
)
from edgeretina_runtime.evaluation.few_photos import limits
from edgeretina_runtime.evaluation.subjects import Subjects
from edgeretina_runtime.screening.screener import Screener

from .samples import Samples

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fitting:
    sensitivity: float = DEFAULT_SENSITIVITY
    stated: Mapping[str, float] = field(default_factory=dict)  # by class
    held_out: Mapping[str, Sequence[float]] = field(default_factory=dict)  # the given run's folds' logits

    def fit(
        self, screener: Screener, samples: Samples, earlier: BundleManifest | None = None
    ) -> BundleManifest:
        """The manifest with its thresholds. `earlier` is the network's before it was pruned or tuned."""
        try:
            return calibrate(screener, samples.validation, self.sensitivity, stated=self.stated).manifest
        except TooFewLabels as error:
            lack = str(error)
        if earlier:  # the folds speak of the given weights, and the gates compare the new ones with those
            return earlier
        if self.held_out:
            rows = samples.training + samples.validation
            try:
                return calibrate(screener, rows, self.sensitivity, None, self.stated, self.held_out).manifest
            except TooFewLabels:
                lack = (
                    f"The run's folds answered under {MIN_DISEASED} diseased patients in these manifests. "
                    "Give --data the manifests that trained it, or state the thresholds with --threshold."
                )
        if {*screener.bundle.manifest.labels["diseases"]} - {*self.stated}:
            log.warning("%s Those that are not stated are cautious defaults, which may clear nobody.", lack)
        if self.stated:
            return state_thresholds(screener.pipeline, self.stated).manifest
        return screener.bundle.manifest


def caveats(manifest: BundleManifest, validation: Subjects, is_retrained: bool) -> Iterator[str]:
    """Sentences on what the thresholds do not show. `validation` has the bundle's outcomes."""
    fitted, stated = manifest.scores.get("calibration"), manifest.scores.get("stated_thresholds", {})
    classes = manifest.labels["diseases"]
    if misnamed := [name for name in classes if name != "normal" and means_healthy(name)]:
        yield f"The class {misnamed[0]} refers, as a disease does. Train or import again to make it `normal`."
    if stated:
        listed = ", ".join(f"{name} {value:g}" for name, value in stated.items())
        yield f"The thresholds that you stated: {listed}. Run `edgeretina evaluate`."
    if not fitted:
        if {*classes} - {*stated}:
            yield (
                f"The thresholds{' that were not stated' * bool(stated)}, which are defaults "
                f"for lack of labels: fitting takes {MIN_DISEASED} diseased. They may clear nobody. "
                "Run `edgeretina calibrate`."
            )
        yield from (
            f"On the validation rows: {sentence}" for sentence in limits(validation) if validation.rows
        )
    elif not fitted.get("out_of_fold"):
        yield "New patients, since the thresholds were fitted on these. Run `edgeretina evaluate`."
    else:
        yield (
            "New patients, other cameras, and diseases that these photos lack. The thresholds were fitted "
            "over folds, to networks that were trained like this one"
            + " before it was pruned or tuned" * is_retrained
            + ". Run `edgeretina evaluate` on other photos."
        )
        for name, reached in fitted["on"].items():
            if healthy := reached["healthy_cleared"]:
                low, high = healthy["interval"]
                yield (
                    f"Over the folds of {name}: {healthy['count']} of {healthy['total']} healthy were "
                    f"cleared. The true share may be from {low:.0%} to {high:.0%}."
                )
        yield from (f"Over the folds: {sentence}" for sentence in fitted["warnings"])
