"""The labelled product pages, which are other people's and so are kept outside the project."""

import gzip
import json
import os
import sys
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

PRODUCT_FOLDERS = ("products-2021", "products-recent")


@dataclass(frozen=True)
class LabelledPage:
    url: str
    html: bytes
    # Any of these is right for the first offer. With none, no price may be given.
    prices: frozenset[Decimal]


def corpus_folder() -> Path:
    default = Path(__file__).parents[2] / "shared" / "corpus"
    return Path(os.environ.get("PRICETRAIL_CORPUS", default))


def find_corpus() -> Path:
    corpus = corpus_folder()
    if not corpus.is_dir():
        print("Skipped: the corpus is absent; PRICETRAIL_CORPUS names its folder.")
        sys.exit(0)
    return corpus


def labelled_pages(folder: Path) -> list[LabelledPage]:
    labels = map(json.loads, (folder / "labels.jsonl").read_text().splitlines())
    return [
        LabelledPage(
            url=label["url"],
            html=gzip.decompress((folder / f"{label['id']}.html.gz").read_bytes()),
            prices=frozenset(map(Decimal, label["prices"])),
        )
        for label in labels
    ]
