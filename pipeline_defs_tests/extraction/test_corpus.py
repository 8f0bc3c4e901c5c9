import pytest

from benchmarks.accuracy import TARGET_F1, TARGET_PRECISION, score_pages
from benchmarks.corpus import PRODUCT_FOLDERS, labelled_pages


@pytest.mark.parametrize("folder", PRODUCT_FOLDERS)
def test_real_product_pages_are_read_accurately(corpus, folder):
    score = score_pages(labelled_pages(corpus / folder))
    assert score.f1 >= TARGET_F1, score.mistakes
    assert score.precision >= TARGET_PRECISION, score.mistakes
