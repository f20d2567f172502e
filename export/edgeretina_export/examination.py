"""The runs given to `export` or `record`, made up to a whole examination."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeretina_runtime.bundle import Bundle
from edgeretina_runtime.errors import UsageError
from edgeretina_runtime.parity.golden import golden_pixels
from edgeretina_runtime.screener import Screener
from edgeretina_runtime.splits import data_name
from edgeretina_training.run import Run
from edgeretina_training.tasks import conjunctiva, diseases

from .conjunctiva_steps import conjunctiva_manifest, conjunctiva_steps, drawn_conjunctiva
from .reference import TorchBackend
from .steps import NETWORKS, Step, fundus_manifest, fundus_steps

# The settings that were fitted to each network, and so travel with it.
_FITTED = {
    "survey": ["min_quality"],
    "vessels": ["min_vessel_fraction"],
    "disc": [],
    "diseases": ["calibration_scale", "calibration_bias", "thresholds", "refers", "min_normal"],
}


@dataclass(frozen=True)
class Examination:
    runs: dict[str, Run]  # by network
    steps: list[Step]
    draft: Bundle  # the manifest, and the graphs of the networks that no run gives
    photo: NDArray[np.uint8]  # the graphs are traced on it, and it is the golden case's

    @classmethod
    def from_runs(cls, folders: Iterable[str | Path], base: str | Path | None = None) -> Examination:
        """A network that no run gives comes from the bundle `base`; by default, the one that ships."""
        runs: dict[str, Run] = {}
        for run in map(Run.open, folders):
            if run.fold or run.recipe.settings.get("stage") == 1:
                raise UsageError(f"{run.folder} is only a fold or a first stage. Give a whole run.")
            if runs.setdefault(run.recipe.task, run) is not run:
                raise UsageError(
                    f"{runs[run.recipe.task].folder} and {run.folder} both train {run.recipe.task}. Give one."
                )
        if "conjunctiva" not in runs:
            return cls._of_fundus(runs, base)
        if len(runs) > 1:
            raise UsageError("A conjunctiva run makes a bundle of its own. Give it alone.")
        run, settings = runs["conjunctiva"], conjunctiva.Settings(**runs["conjunctiva"].recipe.settings)
        steps = conjunctiva_steps(run.network(), settings)
        manifest = replace(conjunctiva_manifest(steps, settings), training={"diseases": _describe(run)})
        return cls({"diseases": run}, steps, Bundle(manifest, {}), drawn_conjunctiva())

    @classmethod
    def _of_fundus(cls, runs: dict[str, Run], base: str | Path | None) -> Examination:
        training = {name: _describe(run) for name, run in runs.items()}
        settings: dict[str, Any] = {}
        files = {}
        if lacking := [name for name in NETWORKS if name not in runs]:
            lender = Bundle.open(base)
            lender.require_kind("fundus")
            for name in lacking:
                training[name] = lender.manifest.training[name]
                files[f"{name}.onnx"] = lender.files[lender.manifest.graph(name).file]
                settings |= {
                    key: value for key, value in lender.manifest.settings.items() if key in _FITTED[name]
                }

        classifying = diseases.Settings(**training["diseases"]["recipe"]["settings"])
        steps = fundus_steps({name: run.network() for name, run in runs.items()}, classifying)
        manifest = fundus_manifest(steps, classifying.classes)
        manifest = replace(manifest, settings=manifest.settings | settings, training=training)
        return cls(runs, steps, Bundle(manifest, files), golden_pixels(Bundle.open()))

    def in_the_graphs_of(self, bundle: Bundle) -> Examination:
        """With only the networks run by PyTorch, for a bundle whose rules are older than this code's."""
        networks = [step for step in self.steps if step.graph.stage == "network"]
        manifest = replace(bundle.manifest, training=self.draft.manifest.training)
        return replace(self, steps=networks, draft=Bundle(manifest, {**bundle.files, **self.draft.files}))

    def reference(self, settings: dict[str, Any] | None = None) -> Screener:
        """A screener that runs PyTorch, with another bundle's `settings` where given."""
        manifest = replace(self.draft.manifest, settings=self.draft.manifest.settings | (settings or {}))
        return Screener(replace(self.draft, manifest=manifest), TorchBackend(self.steps, self.draft))


def _describe(run: Run) -> dict[str, Any]:
    return {
        "recipe": asdict(run.recipe),
        "data": [data_name(path) for path in run.data],
        "steps_done": run.step,
        "origin": run.origin,
        "weights_sha256": run.weights_sha256(),
    }
