"""`import`: from a user's ONNX classifier or segmenter to a run that `export`, `record` and `parity` take."""

import math
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from edgeretina_runtime.atomic_write import atomic_write
from edgeretina_runtime.backends.onnx_cpu import load_model
from edgeretina_runtime.bundle import Bundle
from edgeretina_runtime.datasets.manifests import column_name
from edgeretina_runtime.datasets.own_classes import class_name
from edgeretina_runtime.errors import BackendError, BundleError, UsageError
from edgeretina_training.engine.run import RECORD, Run
from edgeretina_training.recipes.recipe import Recipe
from edgeretina_training.tasks.imported import NAME_PATTERN, Settings

from ..specs.examination import FUNDUS_NETWORKS
from ..specs.manifest import manifest_of, spec_for
from .foreign_graph import ForeignGraph

SIZES_PX = range(16, 2049)
MOST_MASK_CLASSES = 32


@dataclass(frozen=True)
class ImportOptions:
    name: str
    output: str  # "scores" or "mask"
    classes: Sequence[str]
    size_px: int | None  # by default, the model's own
    mean: Sequence[float]
    std: Sequence[float]
    single_label: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(NAME_PATTERN, self.name):
            raise UsageError(f"--name is {self.name!r}. Give up to 40 small letters, digits and underscores.")
        if self.name == "diseases" and self.output != "scores":
            raise UsageError("The network named diseases must give scores. Give a mask another --name.")
        if not all(map(str.strip, self.classes)) or len({*map(column_name, self.classes)}) < len(
            self.classes
        ):
            raise UsageError("--classes has an empty name, or one name twice. Give each class its own.")
        if not all(map(math.isfinite, [*self.mean, *self.std])) or min(self.std) <= 0:
            raise UsageError("--mean and --std take finite numbers, and each --std must be above 0.")


def import_model(file: Path, options: ImportOptions, out: Path) -> Run:
    """Writes the model as a run. If some command could not use it, raises `UsageError` and writes nothing."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())) and not _holds_an_import(out):
        raise UsageError(f"{out} is in use, and is no earlier import. Give a new --out folder.")
    graph = ForeignGraph.read(file)
    size_px = graph.fix_input(options.size_px)
    if size_px not in SIZES_PX:
        raise UsageError(
            f"The size is {size_px} pixels. Give a network that takes {SIZES_PX[0]} to {SIZES_PX[-1]}."
        )
    activation = graph.remove_last_activation()
    if activation == "Sigmoid" and options.single_label:
        raise UsageError(
            f"{file} ends in a Sigmoid, so its classes do not exclude each other. Leave out --single-label."
        )
    single_label = options.single_label or activation in ("Softmax", "LogSoftmax")

    logits = _try_out(graph.model(), size_px, file)
    if logits.min() >= 0 and logits.max() <= 1 and graph.has_buried_activation():
        raise UsageError(f"{file} gives probabilities, and computes more after them. Export its logits.")
    channels = _count_channels(logits.shape, options.output, file)
    classes, single_label = _classes(options, channels, single_label, activation == "Sigmoid")
    # A mean or deviation over 1 must be for pixels from 0 to 255.
    unit = 255 if max(*options.mean, *options.std) > 1 else 1
    mean, std = ([each / unit for each in values] for values in (options.mean, options.std))
    settings = Settings(options.name, options.output, classes, size_px, mean, std, single_label)
    recipe = Recipe("imported", steps=1, batch_size=1, learning_rate=0, settings=asdict(settings))

    spec, shipped = spec_for(recipe), Bundle.open().manifest
    ours = [spec_for(Recipe(**shipped.training[name]["recipe"])) for name in FUNDUS_NETWORKS]
    manifest_of([*(ours[:-1] if spec.name == "diseases" else ours), spec], "fundus", shipped.working_size_px)
    model = graph.finished(spec.sees, spec.gives[0])

    run = Run(out, recipe, [], origin=f"imported from {file.name}")
    out.mkdir(parents=True, exist_ok=True)
    (out / RECORD).unlink(missing_ok=True)  # so that a kill never leaves new weights under old settings
    with atomic_write(run.weights_file) as draft:
        draft.write_bytes(model.SerializeToString())
    run.save_record()
    return run


def _holds_an_import(folder: Path) -> bool:
    return (folder / RECORD).is_file() and Run.open(folder).is_imported


def _try_out(model: onnx.ModelProto, size_px: int, file: Path) -> NDArray[np.float32]:
    """The model's output for noise. A file need not state its output's shape."""
    view = np.random.default_rng(0).normal(size=(1, 3, size_px, size_px)).astype(np.float32)
    try:
        (logits,) = load_model(model.SerializeToString(), file.name, 1)(
            {model.graph.input[0].name: view}
        ).values()
    except (BundleError, BackendError) as error:
        raise UsageError(f"{file} does not run on an input of the shape {view.shape}. {error}") from error
    if logits.dtype != np.float32 or not np.isfinite(logits).all():
        raise UsageError(
            f"{file} gives {logits.dtype}, or values that are not numbers. Export its float32 logits."
        )
    return logits


def _count_channels(shape: tuple[int, ...], output: str, file: Path) -> int:
    if output == "scores" and len(shape) > 1 and math.prod(shape) != shape[1]:
        raise UsageError(f"{file} gives the shape {shape}, and scores are (1, classes). Check --output.")
    if output == "mask" and (len(shape) not in (3, 4) or shape[0] != 1 or not shape[-2] == shape[-1] > 1):
        raise UsageError(
            f"{file} gives the shape {shape}, and a mask is (1, classes, side, side). Check --output."
        )
    return math.prod(shape if output == "scores" else shape[:-2])


def _classes(
    options: ImportOptions, channels: int, single_label: bool, is_sigmoid: bool
) -> tuple[list[str], bool]:
    """The classes that results name, and whether the channels exclude each other."""
    classes = list(map(class_name, options.classes) if options.name == "diseases" else options.classes)
    if classes.count("normal") > 1:
        raise UsageError("--classes has two names for healthy eyes. A bundle has one such class.")
    expected = len(classes)
    if options.output == "mask":
        if "background" in map(column_name, classes[1:]):
            raise UsageError("--classes has `background` after another class. It must be the first channel.")
        names_background = column_name(classes[0]) == "background" and len(classes) > 1
        single_label |= names_background or (channels == len(classes) + 1 and not is_sigmoid)
        classes = classes[names_background:]
        expected = len(classes) + single_label
        if len(classes) > MOST_MASK_CLASSES:
            raise UsageError(
                f"The mask has {len(classes)} classes. Give one with at most {MOST_MASK_CLASSES}."
            )
    if channels != expected and channels == len(options.classes):
        raise UsageError("The first channel of a softmax mask is its background. Name it `background`.")
    if channels != expected:
        hint = " If its first channel is the background, name it `background`." * (options.output == "mask")
        raise UsageError(
            f"The model gives {channels} classes, and --classes names {len(options.classes)}. "
            f"Name each, in its order.{hint}"
        )
    if single_label and channels == 1:
        raise UsageError(
            "A softmax over one class is always 1. Export the model's logit, and leave out --single-label."
        )
    if options.name == "diseases" and classes == ["normal"]:
        raise UsageError("The network named diseases needs a class beside `normal`. Give it another --name.")
    return classes, single_label
