"""A set of runs in float32: its bundle with fitted thresholds, and the PyTorch reference's answers."""

import pickle
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from tqdm import tqdm

from edgeretina_runtime.backends.interface import Tensors
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.photo import Photo, PhotoSource
from edgeretina_runtime.results.naming import name_outputs
from edgeretina_runtime.results.result import Result
from edgeretina_runtime.screening.screener import Screener

from ..specs.examination import Examination
from ..specs.trace import move_weights_out, trace_all
from .evaluation_run import EvaluationRun
from .samples import Samples
from .thresholds import Fitting

_SMALL_TENSOR = 100_000  # values; the networks' own inputs are larger, and no result is made from those


@dataclass(frozen=True)
class FloatModel:
    examination: Examination
    graphs: dict[str, onnx.ModelProto]  # by name, all that no other bundle lends
    bundle: Bundle  # with no golden case
    run: EvaluationRun

    @classmethod
    def trace(cls, examination: Examination, samples: Samples, budget: Mapping[str, float]) -> FloatModel:
        """Traces the graphs. The run is empty until `screened`."""
        reference = examination.reference()
        graphs = trace_all(examination.steps, reference, examination.photo)
        files = dict(examination.draft.files)
        for name, run in examination.runs.items():
            if run.is_imported:
                graphs[name] = onnx.load_from_string(files[f"{name}.onnx"])
            files |= move_weights_out(graphs[name], f"{name}.onnx")
        files |= {f"{name}.onnx": graph.SerializeToString() for name, graph in graphs.items()}
        manifest = replace(examination.draft.manifest, parity_budget=dict(budget))
        return cls(examination, graphs, Bundle(manifest, files), EvaluationRun(reference, samples))

    def screened(self, fitting: Fitting, earlier: FloatModel | None = None) -> FloatModel:
        """Screens the checked photos, and fits the thresholds unless `earlier` has the same disease network.

        Each photo is screened once. Fitting reuses the checked photos' tensors, and those photos are then
        decided again with the new thresholds.
        """
        run, bundle, samples = self.run, self.bundle, self.run.samples
        fitter = _RecallingScreener(bundle)
        for at, row in enumerate(tqdm(samples.rows, "reference", unit="photo", delay=2, leave=False)):
            photo = run.decode(at)
            tensors = run.add(at, photo)
            if "diseases" in self.examination.runs:
                fitter.remember(row.photo, photo, tensors)
        if "diseases" not in self.examination.runs:
            return self

        if earlier and earlier.weights["diseases"] == self.weights["diseases"]:
            fitted = earlier.bundle.manifest
        else:
            fitted = fitting.fit(fitter, samples, earlier.bundle.manifest if earlier else None)
        bundle = replace(
            bundle, manifest=replace(bundle.manifest, settings=fitted.settings, scores=fitted.scores)
        )
        decided = (
            fitter.recall(row.photo, samples.tasks(at), fitted.settings)
            for at, row in enumerate(samples.rows)
        )
        run.revise(self.examination.reference(fitted.settings), (result.to_dict() for result, _ in decided))
        return replace(self, bundle=bundle)

    @property
    def weights(self) -> dict[str, str]:
        return {name: each["weights_sha256"] for name, each in self.bundle.manifest.training.items()}


class _RecallingScreener(Screener):
    """Answers from memory for the photos that the reference has screened, and screens the others."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle, "onnxruntime", torch.get_num_threads())
        self._kept: dict[Path, tuple[Photo, bytes]] = {}

    def remember(self, path: Path, photo: Photo, tensors: Tensors) -> None:
        answers = {
            name for graph in self.bundle.graphs if graph.stage == "interpret" for name in graph.outputs
        }
        kept = {name: each for name, each in tensors.items() if name in answers or each.size < _SMALL_TENSOR}
        without_pixels = replace(photo, pixels=photo.pixels[:1, :1].copy())
        self._kept.setdefault(path, (without_pixels, zlib.compress(pickle.dumps(kept), 1)))

    def recall(
        self, path: Path, tasks: Iterable[str] | None, settings: Mapping[str, Any]
    ) -> tuple[Result, Tensors]:
        """Runs again only the graphs that a change of `settings` reaches."""
        manifest, (photo, packed) = self.bundle.manifest, self._kept[path]
        asked = list(tasks or manifest.tasks)
        changed = {name for name, value in settings.items() if value != manifest.settings[name]}
        graphs = []
        for graph in self.pipeline.plan(asked):
            if changed.intersection(graph.inputs):
                graphs.append(graph)
                changed.update(graph.outputs)
        given = {name: np.asarray(value, np.float32) for name, value in settings.items()}
        tensors = self.pipeline.run(graphs, pickle.loads(zlib.decompress(packed)) | given)
        return name_outputs(tensors, photo, asked, self.bundle, self.backend), tensors

    def trace(
        self,
        photo: PhotoSource,
        tasks: Iterable[str] | None = None,
        seconds: dict[str, float] | None = None,
        **stated: Any,
    ) -> tuple[Result, Tensors]:
        if isinstance(photo, Path) and photo in self._kept and not stated:
            return self.recall(photo, tasks, {})
        return super().trace(photo, tasks, seconds, **stated)
