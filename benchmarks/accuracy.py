"""How rightly pages are read on the sites that were set aside, and at what cost."""

import os
import statistics
import time
from collections.abc import Iterable
from decimal import Decimal

from pipeline_defs.extraction.reader import read_page
from training.matching import summary
from training.pages import LabelledPage, labelled_pages


def product_f1(pages: Iterable[LabelledPage]) -> float:
    """Of each page's first offer. A wrong amount counts both as wrong and as missed."""
    right = wrong = missed = 0
    for page in pages:
        wanted = set(map(Decimal, page.label["prices"]))
        amounts = (offer.amount for offer in read_page(page.parse()).offers)
        amount = next((amount for amount in amounts if amount is not None), None)
        right += amount in wanted
        wrong += amount is not None and amount not in wanted
        missed += bool(wanted) and amount not in wanted
    return 2 * right / (2 * right + wrong + missed)


def main() -> None:
    if "PRICETRAIL_REPOSITORIES" not in os.environ:
        print("Skipped: PRICETRAIL_REPOSITORIES names no folder of the pages' repositories.")
        return
    readings, secs = [], []
    for page in labelled_pages("pricing", set_aside=True):
        started = time.process_time()
        readings.append((page.label, read_page(page.parse())))
        secs.append(time.process_time() - started)
    print(f"Pricing pages. {summary(readings)}")
    print("  Targets: F1 0.85; precision 0.95, recall 0.70.")
    print(f"  Median CPU time: {1000 * statistics.median(secs):.0f} ms (target: under 100)")
    print(f"Product pages: F1 {product_f1(labelled_pages('products', set_aside=True)):.3f}")


if __name__ == "__main__":
    main()
