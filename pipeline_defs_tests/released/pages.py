"""The pages whose prices `backup.zip` holds, as the first release read them. It misread most.

To write that file again, run this module with the released `pricetrail` program:

    python -m pipeline_defs_tests.released.pages PATH/TO/pricetrail
"""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from testkit.stand_ins.plans import card, pricing_page
from testkit.stand_ins.sites import Site, html_page, product_page

BACKUP = Path(__file__).with_name("backup.zip")

PAGES = {
    "/plain/pricing": pricing_page(
        card("Basic", "$10/month"), card("Pro", "$20/month"), card("Team", "$40/month")
    ),
    # It took each quota for the price.
    "/quota/pricing": pricing_page(
        *(
            f'<div class="plan"><h3>{name}</h3><div class="price">{quota}</div>'
            f"<p>leads per month</p><p>Best value: ${amount}/mo</p>"
            '<a class="button" href="/signup">Get started</a></div>'
            for name, amount, quota in [("Starter", 49, "1,000"), ("Growth", 99, "5,000")]
        )
    ),
    # It found an offer at 2,025 euros.
    "/year/pricing": pricing_page(
        card("Basic", "€10/month"), card("Pro", "€20/month"), card("Office", "© 2025 EURO-TAX")
    ),
    # It left Pro out.
    "/value/pricing": pricing_page(
        card("Basic", "$9/mo"), card("Pro", "Best value: $29/mo"), card("Team", "$59/mo")
    ),
    # It missed the seats and the currency.
    "/seats/pricing": pricing_page(
        card("Basic", "$6 end-user / month"),
        card("Pro", "$12 end-user / month"),
        below="<p>All prices are in CAD.</p>",
    ).replace('lang="en"', 'lang="en-US"'),
    # It took the annual rates for the monthly ones.
    "/annual/pricing": pricing_page(
        card("Basic", "$8/month</p><p>if you pay for twelve months, else $10/month"),
        card("Pro", "$16/month</p><p>if you pay for twelve months, else $20/month"),
    ),
    # It took an add-on for a plan.
    "/extras/pricing": pricing_page(
        card("Basic", "$10/month"), card("Pro", "$20/month"), card("Extra storage", "$5/month")
    ),
    "/products/kettle": product_page("Kettle", "20.00", sku="K-1"),
    "/products/stove": html_page(
        "Trail stove", '<p class="price">£50.00</p><button>Add to cart</button>'
    ),
}


@contextmanager
def released_commands(program):
    with tempfile.TemporaryDirectory() as home:
        settings = {
            "PATH": os.environ["PATH"],
            "DAGSTER_DISABLE_TELEMETRY": "1",
            "PRICETRAIL_HOME": home,
            "PRICETRAIL_OFFLINE": "true",
            "PRICETRAIL_ALLOW_HOSTS": "127.0.0.0/8",
            "PRICETRAIL_HOST_DELAY_SECS": "0",
        }

        def run(*arguments, program=program):
            subprocess.run([program, *arguments], env=settings, cwd=home, check=True)

        try:
            yield run
        finally:
            run("down")


def write_backup(program):
    with Site() as site, released_commands(program) as run:
        for path, page in PAGES.items():
            site.page(path, page, etag='"1"')
            run("track", site.url(path))
        run("run")
        run("backup", BACKUP.resolve())


if __name__ == "__main__":
    write_backup(sys.argv[1])
