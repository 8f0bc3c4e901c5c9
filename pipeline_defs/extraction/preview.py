"""A small cut of a large page, which is all that most product pages need to have parsed.

Parsing, and each search of the tree, costs in proportion to the page, and most of a shop's page
is menus, reviews and scripts. The cut holds the page's markup and what follows its heading.
Where that leaves anything open, the whole page is parsed.
"""

import re
from functools import cached_property
from html import unescape
from itertools import islice

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.names import best_likeness

# A smaller page is parsed whole in about the time that it takes to cut it.
_MIN_PAGE_BYTES = 60_000
_BYTES_BEFORE_HEADING = 1500
_HEAD_BYTES = 30_000
# The parser's cost goes by tags more than by bytes, and so does the length of a buy box.
_TAGS_AFTER_HEADING = 600
_MAX_BYTES_AFTER_HEADING = 90_000
_MAX_CUT_BYTES = 200_000
_MAX_BLOCKS = 100
_MAX_HEADINGS = 50
_MAX_HEADING_BYTES = 3000
_RESEMBLANCE = 0.35
_HEAD_TAG = re.compile(
    rb"<(?:html\b[^<>]*+>|meta\b[^<>]*+>|body\b[^<>]*+>|title\b[^<]*+</title>"
    rb"|link\b[^<>]{0,300}canonical[^<>]*+>)"
)
_TITLE = re.compile(rb"<title[^<>]*+>([^<]*+)")
_NAME = re.compile(rb'"name" ?: ?"([^"]{1,300}+)')
_HEADING = re.compile(rb"<h1")
_STATED_PRICE = re.compile(rb'rice"\s*+:[^,}1-9]{0,12}+[1-9]')
_TAG = re.compile(rb"<[^<>]*+>?")
_PRODUCT_ANNOTATION = re.compile(rb"""schema\.org/Product["' >]""")
_LATER_ANNOTATION = re.compile(rb"""item[pP]rop=["']?(?:sku|price|availability)\b""")
# The cut starts in the middle of the page, so these stand in for the elements left open.
_OPEN_ELEMENTS = b"<div>" * 12


class Preview(Document):
    """The same page, of which only a cut is parsed."""

    def __init__(self, page: Document, cut: bytes, end: int, blocks: list[bytes]) -> None:
        super().__init__(page.html, page.url)
        self._parsed_html = cut
        self._end = end
        self._blocks = blocks

    def has_later_heading(self) -> bool:
        """Whether the rest of the page may hold another buy box."""
        return (
            _find_heading(self.html, self._end, _names(self._parsed_html, self._blocks)) is not None
        )

    @cached_property
    def json_ld(self) -> list[str]:
        return [block.decode(errors="replace") for block in self._blocks]


def preview_of(page: Document) -> Preview | None:
    """None where the page is small, states no price in markup, or cannot be cut safely."""
    html = page.html
    head, body = _head_and_body_tags(html) if len(html) >= _MIN_PAGE_BYTES else (b"", None)
    if body is None:
        return None
    if b"<title" not in head:
        # An early `<body>` leaves the real head behind it.
        head = b"".join(_HEAD_TAG.findall(html, 0, html.find(b"</title") + _HEAD_BYTES))
    blocks = _json_ld_blocks(html)
    has_json_ld = any(map(_STATED_PRICE.search, blocks))
    microdata = -1 if has_json_ld else _find_annotated_product(html)
    if not has_json_ld and microdata < 0 and b":price" not in head:
        return None
    heading = _find_heading(html, body.end(), _names(head, blocks))
    if heading is None and microdata < 0:
        return None
    heading = microdata if heading is None else heading

    start = html.find(b"<", max(body.end(), heading - _BYTES_BEFORE_HEADING))
    end = heading + _last_tag_wanted(html[heading : heading + _MAX_BYTES_AFTER_HEADING])
    if microdata >= 0:
        start, end = min(start, microdata), max(end, _end_of_annotations(html, microdata))
    if b"woocommerce" in body[0] and (table := html.find(b"data-product_variations")) >= 0:
        end = max(end, html.find(b"</form", table))
    if end - start > _MAX_CUT_BYTES:
        return None
    return Preview(page, head + body[0] + _OPEN_ELEMENTS + html[start:end], end, blocks)


def _last_tag_wanted(html: bytes) -> int:
    # Blanking the tags before it is the fastest way to count up to it.
    position = html.replace(b"<", b" ", _TAGS_AFTER_HEADING - 1).find(b"<")
    return position if position >= 0 else html.rfind(b"<")


def _head_and_body_tags(html: bytes) -> tuple[bytes, re.Match[bytes] | None]:
    """The tags that describe the page, and the `<body>` that ends them."""
    tags: list[bytes] = []
    for tag in _HEAD_TAG.finditer(html):
        if tag[0].startswith(b"<body"):
            return b"".join(tags), tag
        tags.append(tag[0])
    return b"", None


def _names(head: bytes, blocks: list[bytes]) -> list[str]:
    """The page's title, and the name in its priced JSON-LD."""
    priced = [block for block in blocks if b'rice"' in block]
    found = (_TITLE.search(head), *map(_NAME.search, priced[:1]))
    return [_text(name[1]) for name in found if name]


def _text(html: bytes) -> str:
    return unescape(_TAG.sub(b" ", html).strip()[:400].decode(errors="replace"))


def _find_heading(html: bytes, position: int, names: list[str]) -> int | None:
    """Where the first `<h1>` starts that reads like one of the names."""
    for tag in islice(_HEADING.finditer(html, position), _MAX_HEADINGS if names else 0):
        content = html[tag.start() : tag.start() + _MAX_HEADING_BYTES].partition(b"</h1")[0]
        if best_likeness(_text(content), names) >= _RESEMBLANCE:
            return tag.start()
    return None


def _json_ld_blocks(html: bytes) -> list[bytes]:
    blocks = []
    position = 0
    for _ in range(_MAX_BLOCKS):
        mention = html.find(b"application/ld+json", position)
        if mention < 0:
            break
        position = mention + 1
        tag = html.rfind(b"<", max(0, mention - 300), mention)
        if tag >= 0 and html.startswith(b"<script", tag) and b">" not in html[tag:mention]:
            start = html.find(b">", mention) + 1
            end = html.find(b"</script", start)
            if start and end >= 0 and not html[max(0, tag - 8) : tag].rstrip().endswith(b"<!--"):
                blocks.append(html[start:end])
                position = end
    return blocks


def _find_annotated_product(html: bytes) -> int:
    """Where the first element starts that microdata calls a product, or -1."""
    # A plain search is three times as fast as the pattern's.
    mention = html.find(b"schema.org/Product")
    product = _PRODUCT_ANNOTATION.search(html, mention) if mention >= 0 else None
    return html.rfind(b"<", 0, product.start()) if product else -1


def _end_of_annotations(html: bytes, start: int) -> int:
    """A place beyond the first annotated price, SKU and stock, each of which may come late."""
    firsts: dict[bytes, int] = {}
    for annotation in _LATER_ANNOTATION.finditer(html, start):
        firsts.setdefault(annotation[0], annotation.end())
    return max(firsts.values(), default=start) + _BYTES_BEFORE_HEADING
