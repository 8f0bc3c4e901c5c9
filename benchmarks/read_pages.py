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

from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.reader import read_page
from training.pages import LabelledPage, corpus_pages

ROUNDS = 3
PASSES = 4
INSPECT_PAGE = ("from pipeline_defs.cli.main import main; main()", "inspect", "page")
EXTRUCT = """
import json, sys
from pathlib import Path
import extruct

for file in sys.argv[1:]:
    syntaxes = ["json-ld", "microdata", "opengraph"]
    print(json.dumps(extruct.extract(Path(file).read_bytes(), syntaxes=syntaxes, errors="ignore")))
"""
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


def read(html: bytes) -> None:
    read_page(parse_page(html, URL))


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


def process_cpu_secs(arguments: list[str], folder: str) -> float:
    """The CPU time of one Python process, from start to exit."""
    # An installed package has its bytecode cached, and the first round makes that here.
    env = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.check_output([sys.executable, "-c", *arguments], env=env)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def report_start(folder: str) -> None:
    file = Path(folder) / "kettle.html"
    file.write_bytes(shop_page(BOX, with_markup=True))
    cost = min(process_cpu_secs([*INSPECT_PAGE, str(file)], folder) for _ in range(ROUNDS))
    print(f"inspect page, start to exit: {cost:.2f} CPU-seconds (target under 0.5)")


def report_beside_extruct(pages: list[LabelledPage], folder: str) -> None:
    files = [str(Path(folder) / f"{number}.html") for number in range(len(pages))]
    for file, page in zip(files, pages, strict=True):
        Path(file).write_bytes(page.html)
    commands = ([*INSPECT_PAGE, *files * PASSES], [EXTRUCT, *files * PASSES])
    rounds = [[process_cpu_secs(command, folder) for command in commands] for _ in range(ROUNDS)]
    own, peer = map(min, zip(*rounds, strict=True))
    print(
        f"{len(pages)} real pages, {PASSES} times, in one process: {own:.2f} CPU-seconds, "
        f"extruct {peer:.2f}: {peer / own:.2f} times as fast (target 1)"
    )


def main() -> None:
    report_scaling()
    with tempfile.TemporaryDirectory() as folder:
        report_start(folder)
        if "PRICETRAIL_CORPUS" in os.environ:
            report_beside_extruct(list(corpus_pages("products-2021", "products-recent")), folder)
        else:
            print("Real pages are skipped: PRICETRAIL_CORPUS names no folder.")


if __name__ == "__main__":
    main()
