"""Builds a bundle's manifest from its network specs."""

import importlib
from collections.abc import Mapping, Sequence
from typing import Any

from edgeretina_runtime.bundle.manifest import BundleManifest, graphs_behind
from edgeretina_runtime.errors import UsageError
from edgeretina_training.recipes.recipe import Recipe
from edgeretina_training.tasks import task_for
from edgeretina_training.tasks.diseases import Settings as DiseaseSettings

from . import diseases
from .spec import NetworkSpec


def spec_for(recipe: Recipe) -> NetworkSpec:
    """Finds a recipe's spec, in the module of this package that is named after the recipe's task."""
    settings = task_for(recipe)
    return importlib.import_module(f"{__package__}.{recipe.task}").spec(settings)


def specs_for(recipes: Mapping[str, Recipe]) -> dict[str, NetworkSpec]:
    """The specs of one bundle's networks. Our own disease network also weighs the others' signs."""
    specs = {name: spec_for(recipe) for name, recipe in recipes.items()}
    for name, recipe in recipes.items():
        if isinstance(settings := task_for(recipe), DiseaseSettings):
            specs[name] = diseases.spec(settings, list(specs.values()))
    return specs


def manifest_of(specs: Sequence[NetworkSpec], kind: str, working_size_px: int) -> BundleManifest:
    """Builds the manifest. Each task's graphs are found by working back from its outputs."""
    screening = [step.graph for spec in specs for step in spec.steps(None)]
    graphs = screening + [step.graph for spec in specs for step in spec.on_request]
    outputs = [output for spec in specs for output in spec.outputs]
    _refuse_shared_names(specs)
    tasks = {}
    for task in dict.fromkeys(task for output in outputs for task in output.tasks):
        tensors = [output.tensor for output in outputs if {task, "quality"} & {*output.tasks}]
        tasks[task] = [graph.name for graph in graphs_behind(["refusal", *tensors], screening)]
    settings: dict[str, Any] = {}
    labels: dict[str, Any] = {"margins": {}}
    for spec in specs:
        settings |= spec.settings
        labels |= spec.labels
        labels["margins"] |= spec.margin_labels()
    return BundleManifest(kind, "float32", working_size_px, graphs, tasks, settings, labels, outputs)


def _refuse_shared_names(specs: Sequence[NetworkSpec]) -> None:
    """Refuses a name clash, which can arise because an imported network's parts are named after it."""
    taken: set[str] = set()
    for spec in specs:
        graphs = [step.graph for step in spec.steps(None) + spec.on_request]
        names = {each.name for each in graphs} | {each.name for each in spec.outputs}
        names |= {figure for each in spec.outputs for figure in each.figures}
        tensors = {name for graph in graphs for name in graph.outputs}
        if shared := taken & (names | {name for name in tensors if name.startswith(f"{spec.name}_")}):
            raise UsageError(
                f"A bundle uses the name {min(shared)} already. Give another name than {spec.name}."
            )
        taken |= names | tensors | {task for output in spec.outputs for task in output.tasks}
