"""Chooses the networks to export or record: the given runs, plus the base bundle's for the rest."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgeretina_runtime.bundle import Bundle
from edgeretina_runtime.bundle.golden import golden_pixels
from edgeretina_runtime.datasets.splits import data_name
from edgeretina_runtime.errors import UsageError
from edgeretina_runtime.evaluation.signs import carried_weights
from edgeretina_runtime.screening.screener import Screener
from edgeretina_training.engine.run import Run
from edgeretina_training.graphs import field
from edgeretina_training.graphs.steps import conjunctiva
from edgeretina_training.recipes.recipe import Recipe

from .conjunctiva import drawn_conjunctiva
from .manifest import manifest_of, spec_for, specs_for
from .spec import NetworkSpec, Step
from .torch_backend import TorchBackend

FUNDUS_NETWORKS = ("survey", "disc", "vessels", "diseases")  # in running order; a user's own come after


@dataclass(frozen=True)
class Examination:
    runs: dict[str, Run]  # by network
    specs: dict[str, NetworkSpec]
    steps: list[Step]
    draft: Bundle  # the manifest, and the ONNX files of the networks that are imported or that no run gives
    photo: NDArray[np.uint8]  # the golden photo, on which the graphs are also traced

    @classmethod
    def from_runs(cls, folders: Iterable[str | Path], base: str | Path | None = None) -> Self:
        """A network that no run gives comes from the bundle `base`; by default, the one that ships."""
        runs = _by_network(folders)
        training = {name: _describe(run) for name, run in runs.items()}
        files = {
            f"{name}.onnx": run.weights_file.read_bytes() for name, run in runs.items() if run.is_imported
        }
        settings: dict[str, Any] = {}
        if any(run.recipe.task == "conjunctiva" for run in runs.values()):
            if len(runs) > 1:
                raise UsageError("A conjunctiva run makes a bundle of its own. Give it alone.")
            kind, size_px, photo, lent = "conjunctiva", conjunctiva.WORKING_SIZE_PX, drawn_conjunctiva(), {}
        else:
            lender = Bundle.open(base)
            lender.require_kind("fundus")
            kind, size_px, photo = "fundus", field.WORKING_SIZE_PX, golden_pixels(lender)
            lent = {name: each for name, each in lender.manifest.training.items() if name not in runs}
            files |= {f"{name}.onnx": lender.files[lender.manifest.graph(name).file] for name in lent}
            training, settings = training | lent, lender.manifest.settings

        order = dict.fromkeys([*(name for name in FUNDUS_NETWORKS if name in training), *training])
        specs = specs_for({name: Recipe(**training[name]["recipe"]) for name in order})
        manifest = manifest_of(list(specs.values()), kind, size_px)
        fitted = {key: settings[key] for name in lent for key in specs[name].settings if key in settings}
        if "sign_weights" in fitted:
            fitted["sign_weights"] = carried_weights(lender.manifest, manifest)
        manifest = replace(manifest, settings=manifest.settings | fitted, training=training)
        networks = {name: run.network() for name, run in runs.items() if not run.is_imported}
        steps = [step for name, spec in specs.items() for step in spec.steps(networks.get(name))]
        steps += [step for spec in specs.values() for step in spec.on_request]
        return cls(runs, specs, steps, Bundle(manifest, files), photo)

    def in_the_graphs_of(self, bundle: Bundle) -> Self:
        """Runs only the networks in PyTorch, and the rest from `bundle`, whose rules are older than ours."""
        networks = [step for step in self.steps if step.graph.stage == "network"]
        manifest = replace(bundle.manifest, training=self.draft.manifest.training)
        return replace(self, steps=networks, draft=Bundle(manifest, {**bundle.files, **self.draft.files}))

    def reference(self, settings: dict[str, Any] | None = None) -> Screener:
        """A screener that runs PyTorch, with another bundle's `settings` where given."""
        manifest = replace(self.draft.manifest, settings=self.draft.manifest.settings | (settings or {}))
        imported = [name for name, run in self.runs.items() if run.is_imported]
        return Screener(
            replace(self.draft, manifest=manifest), TorchBackend(self.steps, self.draft, imported)
        )


def _by_network(folders: Iterable[str | Path]) -> dict[str, Run]:
    runs: dict[str, Run] = {}
    for run in map(Run.open, folders):
        if run.fold or run.recipe.settings.get("stage") == 1:
            raise UsageError(f"{run.folder} is only a fold or a first stage. Give a whole run.")
        name = spec_for(run.recipe).name
        if runs.setdefault(name, run) is not run:
            raise UsageError(f"{runs[name].folder} and {run.folder} both give the network {name}. Give one.")
    return runs


def _describe(run: Run) -> dict[str, Any]:
    return {
        "recipe": asdict(run.recipe),
        "data": [data_name(path) for path in run.data],
        "steps_done": run.step,
        "origin": run.origin,
        "weights_sha256": run.weights_sha256(),
    }
