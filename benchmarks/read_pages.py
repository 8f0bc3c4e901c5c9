"""What reading a page costs: beside extruct, as pages grow, and from the command line."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.corpus import PRODUCT_FOLDERS, LabelledPage, find_corpus, labelled_pages
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.reader import read_page

ROUNDS = 5
URL = "https://shop.example/products/kettle"
MARKUP = json.dumps(
    {"@type": "Product", "name": "Kettle", "offers": {"price": 45, "priceCurrency": "EUR"}}
)
BOX = '<div><h1>Kettle</h1><p class="price">€45.00</p><button>Add to cart</button></div>'
CARD = '<div class="tile"><a href="/products/mug"><img src="m.jpg">Mug</a><b>€9.00</b></div>'


def shop_page(body: str, with_markup: bool = False) -> bytes:
    script = f'<script type="application/ld+json">{MARKUP}</script>' if with_markup else ""
    return f"<html><head><title>Kettle</title>{script}</head><body>{body}</body></html>".encode()


SHAPES: dict[str, Callable[[int], bytes]] = {
    "with JSON-LD": lambda n: shop_page(BOX + CARD * n, with_markup=True),
    "text alone": lambda n: shop_page(BOX + CARD * n),
    "listing": lambda n: shop_page(CARD * n),
    "nested": lambda n: shop_page("<div>" * n + BOX + "</div>" * n),
}


def cpu_secs(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def read(html: bytes, url: str = URL) -> None:
    read_page(parse_page(html, url))


def report_scaling() -> None:
    for name, build in SHAPES.items():
        small, large = (
            min(cpu_secs(partial(read, html)) for _ in range(ROUNDS))
            for html in (build(1800), build(18_000))
        )
        print(
            f"{name}: {small * 1000:.1f} ms for {len(build(1800)) // 1000} KB; "
            f"ten times the page costs {large / small:.1f} times as much (target about 10)"
        )


def report_start() -> None:
    def children_cpu_secs() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "kettle.html"
        file.write_bytes(shop_page(BOX, with_markup=True))
        program = "from pipeline_defs.cli.main import main; main()"
        # An installed package has its bytecode cached, and the first round makes that here.
        env = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-c", program, "inspect", "page", str(file)]
        costs = []
        for _ in range(ROUNDS):
            before = children_cpu_secs()
            subprocess.check_output(command, env=env)
            costs.append(children_cpu_secs() - before)
    print(f"inspect page, start to exit: {min(costs):.2f} CPU-seconds (target under 0.5)")


def report_throughput(pages: list[LabelledPage]) -> None:
    import extruct

    def ours() -> None:
        for page in pages:
            read(page.html, page.url)

    def theirs() -> None:
        syntaxes = ["json-ld", "microdata", "opengraph"]
        for page in pages:
            extruct.extract(page.html, base_url=page.url, syntaxes=syntaxes, errors="ignore")

    rounds = [(cpu_secs(ours), cpu_secs(theirs)) for _ in range(ROUNDS)]
    own, peer = (len(pages) / min(costs) for costs in zip(*rounds, strict=True))
    print(
        f"{len(pages)} real pages: {own:.0f} a CPU-second, extruct {peer:.0f}: "
        f"{own / peer:.2f} times as many (target 1.5, aim 2.5)"
    )


def main() -> None:
    report_scaling()
    report_start()
    corpus = find_corpus()
    report_throughput([page for name in PRODUCT_FOLDERS for page in labelled_pages(corpus / name)])


if __name__ == "__main__":
    main()
