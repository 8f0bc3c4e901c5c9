"""Fits the two logistic regressions: whether a page is a shop's, and a reading's confidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from pipeline_defs.extraction.trained import Features, logistic
from training.boosting import FOLDS


@dataclass(frozen=True)
class Sample:
    features: Features
    truth: bool
    weight: float
    # The fold that tests it, or None for one that only ever trains.
    fold: int | None


def fit(samples: Sequence[Sample]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The model of all samples, and for each fold the model of the others."""
    *by_fold, whole = (
        _model([sample for sample in samples if sample.fold != fold]) for fold in range(FOLDS + 1)
    )
    return whole, by_fold


def unseen_chance(by_fold: Sequence[dict[str, Any]], sample: Sample) -> float:
    return logistic(by_fold[sample.fold or 0], sample.features)


def _model(samples: Sequence[Sample]) -> dict[str, Any]:
    values = np.array([list(sample.features.values()) for sample in samples], float)
    truths, weights = zip(*((sample.truth, sample.weight) for sample in samples), strict=True)
    fitted = LogisticRegression(C=2, max_iter=1000).fit(values, truths, sample_weight=weights)
    return {
        "intercept": round(fitted.intercept_[0], 3),
        "weights": dict(zip(samples[0].features, fitted.coef_[0].round(3).tolist(), strict=True)),
    }
