"""Loads the trained models in this folder, which `python -m training` writes as plain JSON."""

import math
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import orjson

Features = dict[str, float]


@cache
def load(name: str) -> Any:
    return orjson.loads(files(__name__).joinpath(f"{name}.json").read_bytes())


def logistic(model: Mapping[str, Any], features: Features) -> float:
    """The probability that a logistic regression gives these features."""
    total = model["intercept"] + sum(w * features[name] for name, w in model["weights"].items())
    return 1 / (1 + math.exp(-total))
