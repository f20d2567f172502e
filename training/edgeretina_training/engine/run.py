"""A run: the folder that holds one network's recipe, weights and learning curves. Nothing in it is code."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from edgeretina_runtime.atomic_write import atomic_write
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.datasets.splits import split_rows
from edgeretina_runtime.errors import RunError

from ..data.folds import Fold
from ..recipes.recipe import RUN_RECORD, Recipe
from ..tasks import Task, fitted_to, task_for

FORMAT_VERSION = 2
RECORD = RUN_RECORD
WEIGHTS = "weights.safetensors"
IMPORTED = "network.onnx"  # in place of the weights, for a user's own network
_SHAPING = (
    "backbone",
    "decoder_widths",
    "class_token",
    "depth",
    "heads",
    "patch_backbone",
    "branches",
    "fusion_widths",
)


@dataclass
class Run:
    folder: Path
    recipe: Recipe
    data: list[Path]
    step: int = 0
    minutes: float = 0.0
    device: str = "cpu"
    history: list[dict[str, float]] = field(default_factory=list)
    origin: str = ""  # for a pruned or tuned run, how it came from another
    fold: Fold | None = None
    teachers: list[str] = field(default_factory=list)  # the SHA-256 of each one's weights

    @classmethod
    def open(cls, folder: str | Path) -> Run:
        folder = Path(folder)
        try:
            record = json.loads((folder / RECORD).read_bytes())
            version = record.pop("format_version")
            if version > FORMAT_VERSION:
                raise RunError(
                    f"{folder} has run format {version}, newer than this EdgeRetina reads. Upgrade it."
                )
            record["recipe"] = Recipe(**record["recipe"])
            record["data"] = [(folder / path).resolve() for path in record["data"]]
            record["fold"] = record.get("fold") and Fold(**record["fold"])
            return cls(folder, **record)
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise RunError(
                f"{folder} is not a run: {error}. Give a folder that `edgeretina train` wrote."
            ) from error

    @property
    def task(self) -> Task:
        return task_for(self.recipe)

    @property
    def is_imported(self) -> bool:
        return self.recipe.task == "imported"

    @property
    def weights_file(self) -> Path:
        return self.folder / (IMPORTED if self.is_imported else WEIGHTS)

    def network(self) -> nn.Module:
        """The trained network, ready to predict."""
        network = self.task.network(pretrained=False)
        try:
            load_weights(network, load_file(self.weights_file))
        except (OSError, SafetensorError, RuntimeError, KeyError) as error:
            raise RunError(
                f"{self.weights_file} does not load: {error}. Train or copy the run again."
            ) from error
        return network.eval()

    def start_for(self, recipe: Recipe) -> nn.Module:
        """The network of `recipe`, with as much of this run's weights as it shares."""
        ours, theirs = self.task, task_for(recipe)
        shaping = {"task": (self.recipe.task, recipe.task)} | {
            key: (getattr(ours, key, None), getattr(theirs, key, None)) for key in _SHAPING
        }
        if differing := [key for key, (one, other) in shaping.items() if one != other]:
            raise RunError(
                f"{self.folder} and the recipe differ in {differing[0]}, so its weights do not fit."
            )
        weights = self.network().state_dict()
        torch.manual_seed(recipe.seed)
        if hasattr(theirs, "inheriting"):
            network, weights = theirs.inheriting(ours, weights, recipe.pretrained)
        else:  # an output that this run lacks, such as lesions, starts anew
            network = theirs.network(pretrained=False)
            weights = fitted_to(network, weights)
        load_weights(network, weights)
        return network

    def rows(self) -> tuple[list[Row], list[Row]]:
        """Those that train, and those that validate."""
        if self.fold:
            return self.fold.split(unheld_rows(self.data))
        splits = split_rows(self.data)
        return splits["train"], splits["val"]

    def require(
        self, recipe: Recipe, data: Sequence[str | Path], fold: Fold | None, teachers: Sequence[Run]
    ) -> None:
        wanted = (recipe, sorted(Path(path).resolve() for path in data), fold)
        if (self.recipe, sorted(self.data), self.fold) != wanted:
            raise RunError(
                f"{self.folder} holds a run with another recipe or other data. Give a new --out folder."
            )
        if sorted(self.teachers) != sorted(each.weights_sha256() for each in teachers):
            raise RunError(f"{self.folder} holds a run with another --teacher. Give a new --out folder.")

    def weights_sha256(self) -> str:
        return hashlib.sha256(self.weights_file.read_bytes()).hexdigest()

    def save(self, network: nn.Module) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        save_tensors(network.state_dict(), self.weights_file)
        self.save_record()

    def save_record(self) -> None:
        record: dict[str, Any] = {"format_version": FORMAT_VERSION, **asdict(self)}
        del record["folder"]
        # Relative, so that a run and its data can move together and no home folder's name is shared.
        record["data"] = [Path(os.path.relpath(path, self.folder.resolve())).as_posix() for path in self.data]
        with atomic_write(self.folder / RECORD) as draft:
            draft.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")


def unheld_rows(data: Sequence[Path]) -> list[Row]:
    """All but the `test` rows."""
    splits = split_rows(data)
    return splits["train"] + splits["val"]


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    """Whole or not at all, so that a kill never costs the previous save."""
    with atomic_write(path) as draft:
        save_file({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, draft)


def load_weights(network: nn.Module, weights: dict[str, Tensor]) -> None:
    """Load `weights`, taking each layer's width from them, since pruning changes widths."""
    depthwise = [
        layer
        for layer in network.modules()
        if isinstance(layer, nn.Conv2d) and 1 < layer.groups == layer.out_channels
    ]
    for name, tensor in network.state_dict(keep_vars=True).items():
        tensor.data = tensor.new_empty(weights[name].shape)
    network.load_state_dict(weights)
    for layer in depthwise:
        layer.groups = len(layer.weight)
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.out_channels, module.in_channels = (
                len(module.weight),
                module.weight.shape[1] * module.groups,
            )
        elif isinstance(module, nn.Linear):
            module.out_features, module.in_features = module.weight.shape
        elif isinstance(module, nn.BatchNorm2d):
            module.num_features = len(module.weight)
