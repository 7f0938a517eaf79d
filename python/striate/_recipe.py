"""Recipes, from whatever Python has."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import _convert, _core
from ._convert import RandomState
from ._data import Path

Recipe: TypeAlias = Path | Mapping[str, Any] | Sequence[Mapping[str, Any]] | None


def presets() -> dict[str, str]:
    """The built-in recipes, by name, as TOML."""
    return dict(_core.presets())


def read_recipe(recipe: Recipe) -> _core.Recipe:
    if isinstance(recipe, str) and "[" in recipe and "\n" in recipe:
        return _core.Recipe.from_toml(recipe)
    if isinstance(recipe, str) and not recipe.lower().endswith(".toml"):
        return _core.Recipe.preset(recipe)
    if isinstance(recipe, str | os.PathLike):
        return _core.Recipe.load(recipe)
    return _convert.recipe(dict(recipe) if isinstance(recipe, Mapping) else {"layer": recipe})


def adjusted(
    recipe: _core.Recipe, settings: Mapping[str, Any] | None, random_state: RandomState
) -> _core.Recipe:
    recipe.set(*(f"{key}={text(value)}" for key, value in (settings or {}).items()))
    if random_state is not None:
        recipe.set(f"seed={_convert.seed(random_state)}")
    return recipe


def text(value: Any) -> str:
    """A setting as the command line writes it."""
    return "x".join(map(str, value)) if isinstance(value, tuple | list | np.ndarray) else str(value)
