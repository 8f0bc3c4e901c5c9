"""Finds the element that names the page's main product. The buy box is whatever surrounds it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lines import visible_lines
from pipeline_defs.extraction.text import SIMILAR, best_similarity, without_site_name
from pipeline_defs.extraction.visibility import UNRENDERED_TAGS, has_at_most, hides, lineage

_LESSER_HEADINGS = "h2, h3, [itemprop=name], [class*=title i], [class*=name i]"
_MAX_CANDIDATES = 200
_MAX_NODES = 40_000
_MAX_NAME_LENGTH = 200
_MAX_HEADINGS = 3
_SURE = 0.75
_EXACT = 0.9


@dataclass(frozen=True, slots=True)
class Heading:
    node: LexborNode
    text: str
    # How like the page's title it is, from 0 to 1.
    similarity: float
    prominent: bool


def page_names(document: Document) -> list[str]:
    """What the page calls itself, with and without the site's name."""
    titles = (document.title, document.meta.get("og:title"))
    names = (*titles, *map(without_site_name, titles))
    return list(dict.fromkeys(name[:300] for name in names if name))


def find_headings(document: Document, names: list[str], thorough: bool) -> Iterator[Heading]:
    """The elements that could name the product, the likeliest first.

    Many themes repeat the name, once for each screen size. A `thorough` search goes through all of
    the page's text if no heading is similar enough to one of `names`.
    """
    first = document.first_heading
    obvious = _ranked([first], names, at_least=0) if first is not None else []
    if obvious and obvious[0].similarity >= _SURE and obvious[0].prominent:
        yield obvious[0]
        yield from (
            h for h in _search(document, names, thorough) if h.node.mem_id != obvious[0].node.mem_id
        )
    else:
        yield from _search(document, names, thorough)


def _search(document: Document, names: list[str], thorough: bool) -> list[Heading]:
    first_level = _ranked(document.first_level_headings, names, at_least=0)
    best = first_level[0].similarity if first_level else 0
    alike = [heading for heading in first_level if heading.similarity >= SIMILAR]
    if best >= _SURE or (alike and len(document.first_level_headings) <= _MAX_HEADINGS):
        return alike[:_MAX_HEADINGS]
    at_least = max(0.7, best + 0.1)
    leaves = (node for node in document.body.css(_LESSER_HEADINGS) if _is_small(node))
    lesser = _ranked(leaves, names, at_least)
    if thorough and not alike and not any(heading.similarity >= _EXACT for heading in lesser):
        at_least = max([at_least, *(heading.similarity + 0.05 for heading in lesser)])
        lesser[:0] = _ranked(_holders_of_text(document, names), names, at_least)
    if lesser:
        return [*lesser[: _MAX_HEADINGS - 1], *first_level[:1]]
    return (alike or first_level)[:_MAX_HEADINGS]


def _holders_of_text(document: Document, names: list[str]) -> Iterator[LexborNode]:
    """The elements, of whatever tag or class, whose own text reads like one of the names."""
    for node in islice(document.body.traverse(include_text=True), _MAX_NODES):
        if (
            node.is_text_node
            and 3 < len(text := (node.text_content or "").strip()) < _MAX_NAME_LENGTH
        ):
            holder = node.parent
            if holder is not None and best_similarity(text, names) >= SIMILAR and _is_small(holder):
                yield holder


def _ranked(nodes: Iterable[LexborNode], names: list[str], at_least: float) -> list[Heading]:
    found: dict[int, tuple[float, Heading]] = {}
    for node in islice(nodes, _MAX_CANDIDATES if at_least else 30):
        if at_least and best_similarity(node.text(separator=" "), names) < at_least:
            continue
        text = " ".join(line.text for line in islice(visible_lines(node), 3))[:_MAX_NAME_LENGTH]
        score = best_similarity(text, names)
        is_contender = score >= SIMILAR or len(found) < _MAX_HEADINGS
        if text and is_contender and (penalty := _penalty(node)) < 1:
            found[node.mem_id] = (
                round(score, 1) - penalty,
                Heading(node, text, score, not penalty),
            )
    return [heading for _, heading in sorted(found.values(), key=lambda entry: -entry[0])]


def _is_small(node: LexborNode) -> bool:
    """Wrappers are skipped, since taking the text of each would take quadratic time."""
    return has_at_most(node, 6)


def _penalty(node: LexborNode) -> float:
    """How much a heading's position counts against it. At 1 it is ruled out."""
    penalty = 0.0
    for depth, element in enumerate(islice(lineage(node), 8)):
        attributes = element.attributes
        classes = (attributes.get("class") or "").lower()
        if "breadcrumb" in classes and node.tag != "h1":
            return 1
        if depth < 2 and ("logo" in classes or "site-title" in classes):
            return 1
        if element.tag in UNRENDERED_TAGS or element.tag == "option":
            return 1
        if hides(attributes) or element.tag in ("a", "nav", "footer") or "sticky-" in classes:
            penalty = 0.3
    link = node.css_first("a[href='/']")
    return 1 if link is not None else penalty
