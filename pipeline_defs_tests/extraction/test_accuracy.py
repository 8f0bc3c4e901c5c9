"""The reader's accuracy on pages that it was neither trained nor tuned on. It needs no corpus.

Each floor is just under what the shipped models score.
"""

import tomllib
from itertools import zip_longest
from pathlib import Path

from pipeline_defs_tests.extraction.pages import read
from training.matching import mark, mark_product, totals

PAGES = tomllib.loads(Path(__file__).with_name("unseen_pages.toml").read_text(encoding="utf-8"))
PLAN_FIELDS = ("plan", "amount", "period", "billed", "currency")


def mark_pricing(page, offers):
    return mark({"plans": [dict(zip_longest(PLAN_FIELDS, plan)) for plan in page["plans"]]}, offers)


def scores(pages, mark_page):
    """The scores of the best readings, those of the stored readings, and the misread pages."""
    readings = [read(page["html"], page["url"]) for page in pages]
    marks = [mark_page(page, each.offers) for page, each in zip(pages, readings, strict=True)]
    misread = [page["url"] for page, m in zip(pages, marks, strict=True) if m.wrong or m.missed]
    return totals(marks), totals(marks, [not each.doubtful for each in readings]), misread


def test_unseen_pricing_pages_are_read_accurately():
    best, stored, misread = scores(PAGES["pricing"], mark_pricing)
    assert best["F1"] >= 0.97, misread
    assert stored["precision"] >= 0.97, misread
    assert stored["recall"] >= 0.85, misread


def test_unseen_product_pages_are_read_accurately():
    best, stored, misread = scores(PAGES["product"], mark_product)
    assert best["F1"] >= 0.97, misread
    assert stored["precision"] >= 0.97, misread
    assert stored["recall"] >= 0.92, misread
