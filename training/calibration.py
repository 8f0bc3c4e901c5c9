"""Learns a reading's confidence, and the least confidence at which its prices are stored."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from pipeline_defs.extraction.offers import Reading
from pipeline_defs.extraction.pricing.assembly import assemble
from pipeline_defs.extraction.pricing.confidence import confidence_features
from pipeline_defs.extraction.pricing.reader import conclude
from pipeline_defs.extraction.pricing.scoring import Scored
from training import regression
from training.matching import mark
from training.reader import Example
from training.regression import Sample

# On pages that list plans, this share of the offers stored without review must be right. The aim
# is 0.95, and the rest is left for the pages that only seem to list any.
_PRECISION = 0.96
# A page counts for no more offers than this, so that no one long list sets the threshold.
_MOST_COUNTED = 5
_INVENTED_WEIGHT = 0.15


def calibrate(
    examples: Sequence[Example], scored: Sequence[list[Scored]]
) -> tuple[dict[str, Any], dict[Example, Reading]]:
    """`scored` come from trees that never saw the site. So do the readings of the real pages."""
    samples = []
    for example, candidates in zip(examples, scored, strict=True):
        layout, label = example.scorer.layout, example.page.label
        found = assemble(layout, candidates)
        marks = mark(label, [each.offer for each in found])
        if marks.right or marks.wrong:
            features = confidence_features(layout, candidates, found)
            weight = _INVENTED_WEIGHT if example.fold is None else 1
            samples.append(Sample(features, not marks.wrong, weight, example.fold))
    model, by_fold = regression.fit(samples)

    def readings(threshold: float) -> dict[Example, Reading]:
        return {
            each: conclude(each.scorer.layout, own, by_fold[each.fold] | {"threshold": threshold})
            for each, own in zip(examples, scored, strict=True)
            if each.fold is not None
        }

    threshold = _least_threshold(readings(0))
    return model | {"threshold": threshold}, readings(threshold)


def _least_threshold(readings: dict[Example, Reading]) -> float:
    pages = []
    for each, reading in readings.items():
        marks = mark(each.page.label, reading.offers)
        given = marks.right + len(marks.wrong)
        if given and each.page.label["plans"]:
            pages.append((reading.confidence, marks.right / given, min(given, _MOST_COUNTED)))
    for percent in range(50, 100):
        stored = [(share, count) for chance, share, count in pages if chance >= percent / 100]
        if fmean(*zip(*stored, strict=True)) >= _PRECISION:
            return percent / 100
    raise SystemExit(f"No threshold gives a precision of {_PRECISION}.")
