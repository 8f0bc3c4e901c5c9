"""How rightly pages are read on the sites that were set aside, and at what cost."""

import os
import statistics
import time

from pipeline_defs.extraction.reader import read_page
from training.matching import product_f1, summary
from training.pages import labelled_pages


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
