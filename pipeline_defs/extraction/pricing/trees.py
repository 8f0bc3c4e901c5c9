"""Evaluates gradient-boosted trees stored as JSON, so that reading does not need LightGBM."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
Vector = NDArray[np.float64]

# Larger batches are cut up, since each row takes a few kilobytes while it is scored.
_BATCH_ROWS = 512


class Trees:
    """All trees as flat arrays. A leaf points to itself, so every tree takes the same steps."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self.features: list[str] = stored["features"]
        roots: list[int] = []
        nodes: list[tuple[int, float, int, float]] = []
        self._depth = 0
        for tree in stored["trees"]:
            roots.append(len(nodes))
            nodes.append((0, 0.0, 0, 0.0))
            pending = [(roots[-1], tree, 0)]
            # A split is [feature, threshold, low side, high side], and a leaf is its value.
            for place, node, depth in pending:
                self._depth = max(self._depth, depth)
                if isinstance(node, list):
                    nodes[place] = (node[0], node[1], len(nodes), 0.0)
                    pending += [(len(nodes) + side, node[2 + side], depth + 1) for side in (0, 1)]
                    nodes += [nodes[place]] * 2
                else:
                    nodes[place] = (0, np.inf, place, node)
        feature, threshold, low, value = zip(*nodes, strict=True)
        self._roots, self._feature, self._low = (
            np.array(x, np.intp) for x in (roots, feature, low)
        )
        self._threshold, self._value = np.array(threshold, np.float32), np.array(value)

    def scores(self, rows: Matrix) -> Vector:
        """Log odds. `rows` has a column for each of `features`."""
        starts = range(0, len(rows), _BATCH_ROWS)
        sums = [self._sums(rows[start : start + _BATCH_ROWS]) for start in starts]
        return np.concatenate([np.zeros(0), *sums])

    def _sums(self, rows: Matrix) -> Vector:
        offsets = np.arange(len(rows))[:, None] * rows.shape[1]
        places = np.broadcast_to(self._roots, (len(rows), len(self._roots)))
        for _ in range(self._depth):
            values = rows.take(offsets + self._feature.take(places))
            places = self._low.take(places) + (values > self._threshold.take(places))
        return np.asarray(self._value.take(places).sum(axis=1))


def chances_of(scores: Vector) -> Vector:
    return np.asarray(1 / (1 + np.exp(-scores)))


def shares_of(scores: Vector, groups: NDArray[np.intp]) -> Vector:
    """The softmax of the scores within each group."""
    odds = np.exp(scores)
    return np.asarray(odds / np.bincount(groups, odds)[groups])


class Table:
    """Rows of named features."""

    def __init__(self, columns: Sequence[str], values: Matrix) -> None:
        self.columns, self.values = list(columns), values

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, float]], prefix: str = "") -> "Table":
        """All rows have the same names, in the same order."""
        columns = [prefix + name for name in rows[0]] if rows else []
        values = np.array([list(row.values()) for row in rows], np.float32)
        return cls(columns, values.reshape(len(rows), len(columns)))

    def take(self, rows: Sequence[int]) -> "Table":
        return Table(self.columns, self.values[np.array(rows, np.intp)])

    def select(self, columns: Sequence[str]) -> Matrix:
        if not len(self.values):
            return np.empty((0, len(columns)), np.float32)
        places = {name: place for place, name in enumerate(self.columns)}
        return np.ascontiguousarray(self.values[:, [places[name] for name in columns]])

    def __or__(self, other: "Table") -> "Table":
        return Table([*self.columns, *other.columns], np.hstack([self.values, other.values]))
