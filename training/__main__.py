"""Retrains the reader's models, and prints what cross-validation by site says of them."""

import json
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pipeline_defs.extraction import trained
from pipeline_defs.extraction.offers import Reading
from pipeline_defs.extraction.product.reader import read_product_page
from pipeline_defs.extraction.reader import shop_features
from training.examples import example_pages
from training.fitting import Sample, fit_regression, unseen_chance
from training.invented import invented_page, invented_shop_pages
from training.matching import mark, summary
from training.pages import LabelledPage, corpus_pages, labelled_pages
from training.reader import Example, calibrate, fold_of, train

_INVENTED_PAGES = 600
_EXAMPLE_SEEDS = 8
_INVENTED_SHOP_PAGES = 300
_INVENTED_WEIGHT = 0.4
_CONFIDENCE_BANDS = (0, 0.3, 0.5, 0.7, 0.9, 1.01)


def main() -> None:
    real, invented = (
        [*labelled_pages("pricing"), *corpus_pages("plans")],
        list(map(invented_page, range(_INVENTED_PAGES))),
    )
    invented += [page for seed in range(_EXAMPLE_SEEDS) for page in example_pages(seed)]
    shops = [*labelled_pages("products"), *corpus_pages("products-2021", "products-recent")]
    shops += invented_shop_pages(_INVENTED_SHOP_PAGES)
    shops += [page for page in invented if "prices" in page.label]
    shops += [page for page in real if _is_article(page)]
    _train_shop_page(shops, [page for page in real + invented if page.label["plans"]])

    examples = [*map(Example.of, real), *(Example.of(p, _INVENTED_WEIGHT) for p in invented)]
    trees, scored = train(examples)
    confidence, readings = calibrate(examples, scored)
    _save("pricing", trees)
    _save("confidence", confidence, indent=1)
    print(summary([(each.page.label, reading) for each, reading in readings.items()]))
    _print_calibration(readings)


def _is_article(page: LabelledPage) -> bool:
    """It offers nothing, and is neither a home page nor one with a name as short as "pricing"."""
    return not page.label["plans"] and "-" in urlsplit(page.label["url"]).path


def _train_shop_page(shops: Sequence[LabelledPage], others: Sequence[LabelledPage]) -> None:
    samples = []
    for page in [*shops, *others]:
        document, fold = page.parse(), fold_of(page)
        features = shop_features(document, read_product_page(document))
        samples.append(
            Sample(features, page in shops, _INVENTED_WEIGHT if fold is None else 1, fold)
        )
    model, by_fold = fit_regression(samples)
    _save("shop_page", model, indent=1)
    real = [sample for sample in samples if sample.fold is not None]
    right = sum((unseen_chance(by_fold, s) >= 0.5) == s.truth for s in real)
    print(
        f"Shops' pages and articles are told from pricing pages rightly on {right} of {len(real)}."
    )


def _print_calibration(readings: dict[Example, Reading]) -> None:
    for low, high in pairwise(_CONFIDENCE_BANDS):
        band = [
            not mark(each.page.label, reading.offers).wrong
            for each, reading in readings.items()
            if reading.offers and low <= reading.confidence < high
        ]
        print(f"  Confidence from {low}: {sum(band)} of {len(band)} readings have no wrong offer.")


def _save(name: str, model: Any, indent: int | None = None) -> None:
    text = json.dumps(model, indent=indent, separators=(",", ": " if indent else ":"))
    Path(trained.__file__).with_name(f"{name}.json").write_text(f"{text}\n")


if __name__ == "__main__":
    main()
