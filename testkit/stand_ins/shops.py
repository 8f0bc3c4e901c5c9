"""A whole small shop, for tests that start from a sheet."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from testkit.stand_ins.sites import Reply, Site, html_page, product_page


@dataclass
class Shop:
    """A site whose product pages can be made to hang, with a row in `links.csv`."""

    site: Site
    gate: threading.Event = field(default_factory=threading.Event)
    waiting: list = field(default_factory=list)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.gate.set()
        self.site.close()

    def stock(self, name, prices):
        self.gate.set()
        self.site.page("/", html_page(name))
        self.site.sitemap(*(f"/products/{product}" for product in prices))
        for product, amount in prices.items():
            self.site.serve(f"/products/{product}", self._gated(product_page(product, amount)))
        add_row(name, self.site.origin)
        return self

    def _gated(self, page):
        def answer(request):
            if not self.gate.is_set():
                self.waiting.append(request.path)
                self.gate.wait()
            return Reply(body=page)

        return answer

    def hang(self):
        self.waiting.clear()
        self.gate.clear()


def add_row(company, website):
    sheet = Path("links.csv")
    rows = sheet.read_text().splitlines() if sheet.exists() else ["Link,Company,Website"]
    rows.append(f"https://www.linkedin.com/jobs/view/99000{len(rows)},{company},{website}")
    sheet.write_text("\n".join(rows))
