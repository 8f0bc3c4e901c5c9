"""Loads the labelled pages. The labels are in `labels/`; the pages stay in others' repositories."""

import gzip
import hashlib
import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tldextract import TLDExtract

from pipeline_defs.extraction.document import Document, parse_page

LABELS = Path(__file__).parent / "labels"
_SUFFIXES = TLDExtract(cache_dir=None, suffix_list_urls=(), include_psl_private_domains=True)

Label = dict[str, Any]


@dataclass(frozen=True, eq=False)
class LabelledPage:
    label: Label
    html: bytes

    @property
    def site(self) -> str:
        return site_of(self.label)

    def parse(self) -> Document:
        return parse_page(self.html, self.label["url"])


def site_of(label: Label) -> str:
    return (urlsplit(label["url"]).hostname or "").removeprefix("www.")


def firm_of(site: str) -> str:
    return _SUFFIXES(site).top_domain_under_public_suffix or site


def site_hash(site: str) -> int:
    return int(hashlib.sha256(site.encode()).hexdigest(), 16)


def labels_of(kind: str, *, set_aside: bool = False) -> list[Label]:
    """The labels of `pricing` or `products` pages: those to train on, or those kept for the test.

    A page is for the test if its label says `set_aside`, and nothing of its firm is trained on.
    """
    labels = _read(LABELS / f"{kind}.jsonl")
    trained_on = {firm_of(site_of(label)) for label in labels if not label.get("set_aside")}
    return [x for x in labels if (firm_of(site_of(x)) not in trained_on) == set_aside]


def labelled_pages(kind: str, *, set_aside: bool = False) -> Iterator[LabelledPage]:
    """Exits with the cause if a page is missing, since a figure without it would be another."""
    folder = _folder("PRICETRAIL_REPOSITORIES")
    for label in labels_of(kind, set_aside=set_aside):
        git_dir = Path(folder, label["repo"].replace("/", "+"), "repo")
        blob = f"{label['commit']}:{label['source_path']}"
        git = subprocess.run(["git", "-C", git_dir, "cat-file", "blob", blob], capture_output=True)
        if git.returncode:
            raise SystemExit(f"{git_dir} lacks {blob}. Clone {label['repo']} there with --bare.")
        is_packed = git.stdout.startswith(b"\x1f\x8b")
        yield LabelledPage(label, gzip.decompress(git.stdout) if is_packed else git.stdout)


def corpus_pages(*names: str) -> Iterator[LabelledPage]:
    """The pages of public benchmarks, which are kept in folders with their own labels."""
    for folder in (_folder("PRICETRAIL_CORPUS") / name for name in names):
        for label in _read(folder / "labels.jsonl"):
            packed = (folder / f"{label['id']}.html.gz").read_bytes()
            yield LabelledPage(label, gzip.decompress(packed))


def _read(path: Path) -> list[Label]:
    with path.open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def _folder(variable: str) -> Path:
    if not os.environ.get(variable):
        raise SystemExit(f"Set {variable} as docs/contributing/extending.md describes.")
    return Path(os.environ[variable])
