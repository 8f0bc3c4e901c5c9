"""A large page must read as a small one does, whether or not a cut of it is enough."""

import pytest

from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.reader import read_page
from pipeline_defs_tests.extraction.pages import BUTTON, URL, page, product, read

PADDING = f"<style>{'a{color:red}' * 9000}</style>"
PRICE = f'<p class="price">$45.00</p>{BUTTON}'
SALE = f'<p class="price"><s>$60.00</s> $45.00</p>{BUTTON}'
MICRODATA = """<div itemscope itemtype="https://schema.org/Product">
    <meta itemprop="name" content="Trail Kettle"><meta itemprop="price" content="45.00">
    PADDING<meta itemprop="sku" content="TK"></div>"""


@pytest.mark.parametrize(
    ("html", "needs_whole_page"),
    [
        pytest.param(page(PRICE, "PADDING" + product(45)), False, id="confirmed"),
        pytest.param(page(SALE, below="PADDING" + product(60)), False, id="markup at the end"),
        pytest.param(page(PRICE, below=MICRODATA), False, id="microdata with a late sku"),
        pytest.param(page("PADDING" + SALE, product(60)), True, id="price beyond the cut"),
        pytest.param(page(PRICE, "PADDING"), True, id="no markup"),
        pytest.param(page(PRICE, f"PADDING<!-- {product(9)} -->"), True, id="commented out"),
    ],
)
def test_padding_changes_nothing(html, needs_whole_page):
    document = parse_page(html.replace("PADDING", PADDING), URL)
    reading = read_page(document)
    assert reading == read(html.replace("PADDING", ""))
    assert reading.offers[0].amount == 45
    assert ("tree" in vars(document)) == needs_whole_page
