"""Recipes: short YAML files that say what to train and for how long."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import yaml

from edgeretina_runtime.errors import RunError, UsageError

BUILT_IN = Path(__file__).parent
_CHOICES = {"optimiser": ("adamw", "sgd"), "schedule": ("cosine", "constant")}


@dataclass(frozen=True)
class Recipe:
    task: str
    steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.05
    optimiser: str = "adamw"
    schedule: str = "cosine"
    parts: int = 1  # of a batch, each drawn and passed through the network by itself
    validations: int = 10
    seed: int = 0
    pretrained: bool = True
    quantization_aware: bool = False  # also learn to give the same outputs in int8
    agreement_weight: float = 10.0  # of that agreement, in the loss
    rounding_noise: float = 0.0  # in multiples of int8's rounding error
    rate_factors: dict[str, float] = field(default_factory=dict)  # on the learning rate, by name prefix
    settings: dict[str, Any] = field(default_factory=dict)  # the task's own
    earlier_stages: list[dict[str, Any]] = field(default_factory=list)  # each as what it changes

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "parts", "validations"):
            if not isinstance(getattr(self, name), int) or getattr(self, name) < 1:
                raise ValueError(f"{name} must be a whole number above 0")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be {' or '.join(choices)}")
        # YAML reads 1e-3, as people type it, as text.
        for name in ("learning_rate", "weight_decay", "rounding_noise", "agreement_weight"):
            object.__setattr__(self, name, float(getattr(self, name)))
        if self.earlier_stages:
            self.stages()

    def stages(self) -> list[Recipe]:
        """In the order of training. Each starts from the weights of the one before."""
        return [*(self.changed({**stage, "earlier_stages": []}) for stage in self.earlier_stages), self]

    def changed(self, changes: Mapping[str, Any]) -> Recipe:
        return replace(self, **{**changes, "settings": self.settings | changes.get("settings", {})})


def read_recipe(name_or_path: str | Path) -> Recipe:
    """A built-in recipe by name, or a YAML file."""
    built_in = {path.stem: path for path in BUILT_IN.glob("*.yaml")}
    path = built_in.get(str(name_or_path), Path(name_or_path))
    if not path.is_file():
        raise RunError(
            f"There is no recipe {name_or_path}. Give a YAML file or one of: {', '.join(sorted(built_in))}."
        )
    try:
        return Recipe(**yaml.safe_load(path.read_bytes()))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise RunError(
            f"{path} is not a valid recipe: {error}. Start from a copy of a built-in one."
        ) from error


def with_changes(recipe: Recipe, changes: Iterable[str]) -> Recipe:
    """`recipe` after each "key=value", where the value is YAML and the key may be one of its settings."""
    for change in changes:
        key, equals, text = change.partition("=")
        try:
            if not equals:
                raise ValueError("it has no =")
            changed = {key: yaml.safe_load(text)}
            is_own = key in {each.name for each in fields(Recipe)}
            recipe = recipe.changed(changed if is_own else {"settings": changed})
        except (yaml.YAMLError, TypeError, ValueError) as error:
            raise UsageError(f"--set {change} cannot be used: {error}. Give KEY=VALUE.") from error
    return recipe
