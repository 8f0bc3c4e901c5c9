"""Fits the reader's boosted trees and logistic regressions, with cross-validation by site."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
from sklearn.linear_model import LogisticRegression

from pipeline_defs.extraction.pricing.trees import Table, Trees, Vector, shares_of
from pipeline_defs.extraction.trained import Features, logistic

FOLDS = 5
_PARTIAL_CREDIT = 0.2
# With so few sites, trees would learn some of these the wrong way round, by chance.
_FOR_A_PRICE = re.compile(
    r"pricing_(address|title|heading)|named_for_pricing|(section|context|heading)_pricing|monthly"
    r"|per_seat|marked_up|card_buys|label_(is|only)_tier|context_(chance|name|name_score)"
    r"|context_(relation|style)_mean"
)
_AGAINST_A_PRICE = re.compile(
    r"struck|article(_title)?|shop|dated|links_to_pricing|in_(chrome|quotation)|after_minus"
    r"|context_beside_own_name|near_fields|card_in_cart|address_words|paragraphs|(section|context)_(example|rival|aside)"
    r"|(before|after)_(saving|threshold|credit|former)|words_(before|after)"
)
_SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.07,
    "num_leaves": 20,
    "max_depth": 7,
    "min_data_in_leaf": 15,
    "feature_fraction": 0.3,
    "lambda_l2": 3,
    "max_bin": 31,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "seed": 1,
    "verbose": -1,
}


@dataclass(frozen=True)
class Rows:
    """One page's training rows. A truth of None is neither right nor wrong."""

    table: Table
    truths: list[bool | None]
    weight: float
    # The fold that tests it, or None for a page that only ever trains.
    fold: int | None
    # Where one row of each group is to be chosen: each row's group, or -1 to leave it out.
    groups: Sequence[int] = ()


def fit_trees(
    pages: Sequence[Rows], rounds: int, is_monotone: bool
) -> tuple[dict[str, Any], list[Vector]]:
    """Trees fitted on all pages, and each page's scores by trees that did not see its fold."""
    columns = next(page.table.columns for page in pages if page.truths)
    values = np.vstack([page.table.select(columns) for page in pages])
    truths = np.array([np.nan if t is None else t for page in pages for t in page.truths])
    sizes = [len(page.truths) for page in pages]
    weights = np.repeat([page.weight for page in pages], sizes)
    folds = np.repeat([n % FOLDS if p.fold is None else p.fold for n, p in enumerate(pages)], sizes)
    groups = np.array([g < 0 or 2 + n * 10**4 + g for n, p in enumerate(pages) for g in p.groups])
    is_known = groups > 1 if len(groups) else ~np.isnan(truths)

    directions = {"monotone_constraints": list(map(_direction, columns))} if is_monotone else {}

    def trees(fold: int) -> dict[str, Any]:
        rows = is_known & (folds != fold)
        data = lightgbm.Dataset(values[rows], np.nan_to_num(truths[rows]), weight=weights[rows])
        choice = (
            {"objective": _choice(truths[rows], groups[rows], weights[rows])} if len(groups) else {}
        )
        dump = lightgbm.train(_SETTINGS | (choice or directions), data, rounds).dump_model()
        return {
            "features": columns,
            "trees": [_node(t["tree_structure"]) for t in dump["tree_info"]],
        }

    with ThreadPoolExecutor(2) as pool:
        *by_fold, whole = pool.map(trees, range(FOLDS + 1))
    scores = np.zeros(len(values))
    for fold, stored in enumerate(by_fold):
        scores[folds == fold] = Trees(stored).scores(values[folds == fold])
    return whole, np.split(scores, np.cumsum(sizes)[:-1])


def _choice(truths: Vector, groups: Any, weights: Vector) -> Callable[..., tuple[Vector, Vector]]:
    """The softmax loss of choosing a right row in each group. A row of no truth is partly right."""
    groups = np.unique(groups, return_inverse=True)[1]
    credit = np.log(np.nan_to_num(truths, nan=_PARTIAL_CREDIT) + 1e-12)

    def gradients(scores: Vector, _: object) -> tuple[Vector, Vector]:
        chances, wanted = shares_of(scores, groups), shares_of(scores + credit, groups)
        return (chances - wanted) * weights, chances * (1 - chances) * weights + 1e-6

    return gradients


def _direction(feature: str) -> int:
    return bool(_FOR_A_PRICE.fullmatch(feature)) - bool(_AGAINST_A_PRICE.fullmatch(feature))


def _node(node: dict[str, Any]) -> Any:
    if "leaf_value" in node:
        return round(node["leaf_value"], 3)
    sides = (_node(node[side]) for side in ("left_child", "right_child"))
    return [node["split_feature"], round(node["threshold"], 4), *sides]


@dataclass(frozen=True)
class Sample:
    features: Features
    truth: bool
    weight: float
    # The fold that tests it, or None for one that only ever trains.
    fold: int | None


def fit_regression(samples: Sequence[Sample]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """A model of all samples, and for each fold a model of the other folds."""
    *by_fold, whole = (
        _regression([sample for sample in samples if sample.fold != fold])
        for fold in range(FOLDS + 1)
    )
    return whole, by_fold


def unseen_chance(by_fold: Sequence[dict[str, Any]], sample: Sample) -> float:
    return logistic(by_fold[sample.fold or 0], sample.features)


def _regression(samples: Sequence[Sample]) -> dict[str, Any]:
    values = np.array([list(sample.features.values()) for sample in samples], float)
    truths, weights = zip(*((sample.truth, sample.weight) for sample in samples), strict=True)
    fitted = LogisticRegression(C=2, max_iter=1000).fit(values, truths, sample_weight=weights)
    return {
        "intercept": round(fitted.intercept_[0], 3),
        "weights": dict(zip(samples[0].features, fitted.coef_[0].round(3).tolist(), strict=True)),
    }
