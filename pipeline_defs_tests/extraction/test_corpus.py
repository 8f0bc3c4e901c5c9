"""The real pages that the reader was built on must stay right."""

import pytest

from pipeline_defs.extraction.reader import read_page
from training.matching import mark, product_f1, totals
from training.pages import corpus_pages

pytestmark = pytest.mark.usefixtures("corpus")


@pytest.mark.parametrize("folder", ["products-2021", "products-recent"])
def test_real_product_pages_are_read_accurately(folder):
    assert product_f1(corpus_pages(folder)) >= 0.97


def test_real_pricing_pages_are_read_accurately():
    marks = [mark(page.label, read_page(page.parse()).offers) for page in corpus_pages("plans")]
    assert totals(marks)["F1"] >= 0.85
