"""The shipped model on the project's own pages, with names that it was not trained on."""

import pytest

from pipeline_defs.extraction.reader import read_page
from training.examples import example_pages
from training.invented import invented_page
from training.matching import mark, totals

UNTRAINED_SEED = 10**6


def marked(pages):
    readings = [(page.label, read_page(page.parse())) for page in pages]
    return [(label, reading, mark(label, reading.offers)) for label, reading in readings]


@pytest.fixture(scope="module")
def examples():
    return marked(example_pages(UNTRAINED_SEED))


def test_nearly_every_layout_is_read_wholly_right(examples):
    misread = [label["id"] for label, _, marks in examples if marks.wrong or marks.missed]
    assert len(misread) <= 0.07 * len(examples), misread


def test_hardly_any_example_stores_a_wrong_offer(examples):
    stored = [x["id"] for x, reading, marks in examples if marks.wrong and not reading.doubtful]
    assert len(stored) <= 0.03 * len(examples), stored


def test_invented_pages_are_read_accurately_and_stored_precisely():
    pages = marked(invented_page(UNTRAINED_SEED + n) for n in range(120))
    marks = [marks for _, _, marks in pages]
    stored = totals(marks, [not reading.doubtful for _, reading, _ in pages])
    assert totals(marks)["F1"] >= 0.9
    assert stored["precision"] >= 0.95
    assert stored["recall"] >= 0.45
