"""Writes `history.zip`: every kind of change, and two marks, as the first release stored them.

To write that file again, run this module with the Python that has the released version:

    python -m pipeline_defs_tests.released.history PATH/TO/python
"""

import json
import sys
from pathlib import Path

from pipeline_defs_tests.released.pages import released_commands
from testkit.stand_ins.sites import Site, html_page

HISTORY = Path(__file__).with_name("history.zip")

# Each day's variants: name, amount, currency and stock.
DAYS = [
    ["S 10 USD InStock", "M 20 USD InStock", "L 30 USD InStock"],
    ["S 11 USD InStock", "M 20 USD OutOfStock", "XL 40 USD InStock"],
    ["S 12 USD InStock", "M 18 USD InStock", "XL 35 EUR InStock"],
    ["S 12 USD InStock", "M 19 USD InStock", "XL 35 EUR InStock"],
]
# One in the middle of a history, and one at its end.
MARK = """
import sqlalchemy as sa
from pipeline_defs.db.database import open_database
from pipeline_defs.config.settings import load_settings
from pipeline_defs.tracking.corrections import mark_wrong
db = open_database(load_settings())
with db.begin() as conn:
    wrong = sa.text("SELECT id FROM price_snapshots WHERE amount IN (11, 19)")
    for each in conn.scalars(wrong).all():
        mark_wrong(conn, each, db.now())
"""


def page(variants):
    offers = [
        {"name": name, "sku": name, "price": price, "priceCurrency": code, "availability": stock}
        for name, price, code, stock in map(str.split, variants)
    ]
    data = json.dumps({"@type": "Product", "name": "Kettle", "offers": offers})
    body = f'<p class="price">USD {offers[0]["price"]}</p>'
    return html_page("Kettle", body, head=f'<script type="application/ld+json">{data}</script>')


def write_history(python):
    with Site() as site, released_commands(Path(python).with_name("pricetrail")) as run:
        run("track", site.url("/products/kettle"))
        for variants in DAYS:
            site.page("/products/kettle", page(variants))
            run("run", "--check-all")
        run("-c", MARK, program=python)
        run("backup", HISTORY.resolve())


if __name__ == "__main__":
    write_history(sys.argv[1])
