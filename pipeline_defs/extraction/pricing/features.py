"""Computes the trained models' features of a page, a candidate price and a label.

No feature decides anything alone. Retrain after changing one: `python -m training`.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from pipeline_defs.extraction import page_kinds
from pipeline_defs.extraction.lexicon import anywhere, has_word, words
from pipeline_defs.extraction.lines import HEADING_LEVELS, Box
from pipeline_defs.extraction.markup.schema_org import read_json_ld
from pipeline_defs.extraction.offers import Billing, Period
from pipeline_defs.extraction.pricing.candidates import Candidate, Origin
from pipeline_defs.extraction.pricing.layout import Label, PageLayout, Part
from pipeline_defs.extraction.pricing.tables import cell_of
from pipeline_defs.extraction.pricing.terms import other_words, states_terms, term_named
from pipeline_defs.extraction.text import squashed
from pipeline_defs.extraction.trained import Features

_AMOUNT_WORDS = ("saving", "threshold", "credit", "extra", "fee", "later", "trial", "former")
_CONTEXT_WORDS = ("saving", "extra", "fee", "example", "rival", "threshold")
_SECTION_WORDS = ("pricing", "questions", "extra", "example", "rival", "aside", "tier")
_LABEL_WORDS = ("tier", "plan", "action", "badge", "description", "pricing", "quote", "saving")
_TAGS = {
    "bold": {"b", "strong"},
    "control": {"a", "button"},
    "item": {"li", "dd"},
    "cell": {"td"},
    "head_cell": {"th", "thead", "dt", "summary", "caption"},
    "choice": {"option", "label"},
    "small": {"small", "sub", "em", "i"},
    "paragraph": {"p"},
}
_REGIONS = {
    "chrome": {"nav", "footer", "aside"},
    "quotation": {"blockquote", "pre", "code", "figure", "details", "dialog"},
    "article": {"article"},
    "form": {"form"},
}
_OWN_MARKS = ("price", "name", "badge", "note", "feature", "former", "button")
_OUTER_MARKS = ("plans", "card", "aside", "extra", "comparison", "shop", "feature")
_SIZE = re.compile(r"text-(xs|sm|base|lg|\d?xl)\b|(?:text-\[|font-size: ?)([\d.]+)(px|r?em)")
_NAMED_SIZES = {"xs": 12, "sm": 14, "base": 16, "lg": 18, "xl": 20}
_HEADING_SIZES = (16, 32, 26, 22, 19, 17, 16)
_NONE = 99
_PART_FEATURES = {own: {f"part_{part}": part is own for part in Part} for own in Part}


def _links_to_pricing(layout: PageLayout) -> bool:
    """Whether the site keeps its prices on another page."""
    here = layout.document.address.path.strip("/")
    links = (box.attributes.get("href") or "" for box in layout.page.boxes if box.tag == "a")
    targets = {link.rstrip("/").rpartition("/")[2] for link in links if "#" not in link}
    found = [t for t in targets if len(t) < 16 and has_word("plans.pricing", t)]
    return bool(found) and not any(target.partition(".")[0] in here for target in found)


def _page_features(layout: PageLayout) -> Features:
    document, heading = layout.document, layout.document.first_heading
    return {
        "pricing_address": has_word("plans.pricing", document.address.path),
        "pricing_title": has_word("plans.pricing", document.title or ""),
        "pricing_heading": bool(heading and has_word("plans.pricing", heading.text()[:200])),
        "article": page_kinds.is_article(document, trust_open_graph=False),
        "shop": page_kinds.is_listing(document) or page_kinds.claims_to_be_a_product(document),
        "named_for_pricing": layout.is_named_for_pricing,
        "links_to_pricing": _links_to_pricing(layout),
        "dated": "article:published_time" in document.meta or bool(document.tree.css_first("time")),
        "article_title": len(words("plans.article").findall((document.title or "").lower())),
        "address_words": len(re.findall(r"[^\W\d]+", document.address.path)),
        "paragraphs": sum(len(line.text) > 200 for line in layout.page.lines),
        "page_amounts": sum(map(len, layout.prices.written.values())),
    }


def price_features(layout: PageLayout) -> list[Features]:
    """One row for each of the layout's candidates."""
    shared = _page_features(layout)
    amounts = Counter(price.amount for price in layout.candidates if price.is_written)
    marked_up = {o.amount for product in read_json_ld(layout.document) for o in product.offers}
    return [
        shared
        | _amount_features(layout, price)
        | _wording_features(layout, price)
        | _box_features(price.box)
        | _sibling_features(layout, price)
        | _section_features(layout, price)
        | {"repeats": amounts[price.amount], "marked_up": price.amount in marked_up}
        for price in layout.candidates
    ]


def _amount_features(layout: PageLayout, price: Candidate) -> Features:
    amount, written = price.amount or 0, layout.prices.written
    on_line = written.get(price.line.index, [])
    near = [
        other
        for index in range(price.line.index - 3, price.line.index + 4)
        for other in written.get(index, [])[:8]
        if other is not price and other.amount and amount
    ]
    following = next(
        (o for o in near if (o.line.index, o.start) > (price.line.index, price.start)), None
    )
    preceding = next(
        (o for o in near[::-1] if (o.line.index, o.start) < (price.line.index, price.start)), None
    )
    features: Features = {f"origin_{origin}": price.origin is origin for origin in Origin}
    for name, other in (("next", following), ("previous", preceding)):
        features[f"{name}_ratio"] = float((other.amount or 0) / amount) if other else -1
        features[f"{name}_distance"] = abs(other.line.index - price.line.index) if other else _NONE
        features[f"{name}_alike"] = other in layout.siblings(price)[:40]
        features[f"{name}_has_period"] = bool(other and layout.prices.terms_of(other).period)
        features[f"{name}_struck"] = bool(other and other.is_struck)
    return features | {
        "magnitude": math.log10(amount) if amount else -9,
        "has_cents": amount % 1 != 0,
        "ends_in_nine": f"{amount:f}".rstrip("0.")[-1:] in ("9", "5"),
        "is_scaled": price.is_written and price.line.text[price.end - 1] in "kKmMBn",
        "struck": price.is_struck,
        "hidden": price.box.hidden,
        "on_line": len(on_line),
        "place_on_line": sum(other.start < price.start for other in on_line[:8]),
    }


def _wording_features(layout: PageLayout, price: Candidate) -> Features:
    line, terms = price.line, layout.prices.terms_of(price)
    before, after = price.before[-50:].lower(), price.after[:40].lower()
    above, below = (
        "".join(x.text[:80].lower() for x in side(line, 1))
        for side in (layout.page.before, layout.page.after)
    )
    own_run = line.run_at(price.start)
    own_text = next(text for run, text in line.pieces() if run is own_run)
    return (
        _has_words("before", " ".join(before.split()[-4:]), _AMOUNT_WORDS)
        | _has_words("after", " ".join(after.split()[:3]), _AMOUNT_WORDS)
        | _has_words("line", line.text[:300].lower(), (*_CONTEXT_WORDS, "action", "tier", "plan"))
        | _has_words("above", above, (*_CONTEXT_WORDS, "tier", "pricing"))
        | _has_words("below", below, (*_CONTEXT_WORDS, "action"))
        | {
            "line_length": len(line.text),
            "length_before": len(price.before.strip()),
            "length_after": len(price.after.strip()),
            "words_before": len(other_words(before)),
            "words_after": len(other_words(after)),
            "element_rest": len(own_text.strip()) - (price.end - price.start),
            "after_minus": before.endswith(("-", "−")) and not before.strip("-− "),
            "before_plus": after.startswith("+"),
            "after_plus": before.rstrip().endswith("+"),
            "after_dash": bool(re.fullmatch(r"\s?(?:[-–—~〜]|to|bis)?\s?", before) and price.start),
            "after_colon": before.rstrip().endswith((":", "-", "–", "=")),
            "in_brackets": line.text.rfind("(", 0, price.start)
            > line.text.rfind(")", 0, price.start),
            "is_sentence": line.text.endswith((".", "!", "。")),
            "brand_in_line": layout.site_name != ""
            and layout.site_name.lower() in line.text.lower(),
            "has_percent": "%" in line.text,
            "above_length": len(above),
            "below_length": len(below),
            "monthly": terms.period is Period.MONTH,
            "yearly": terms.period is Period.YEAR,
            "has_period": terms.period is not None,
            "billed_monthly": terms.billed is Billing.MONTHLY,
            "billed_annually": terms.billed is Billing.ANNUALLY,
            "per_seat": terms.per_seat,
            "has_unit": terms.unit is not None,
            "starting_at": terms.starting_at,
            "one_time": terms.one_time,
            "below_switch": layout.prices.switches.over(line) is not None,
            "line_repeats": layout.texts[line.text.casefold()],
        }
    )


def _box_features(box: Box) -> Features:
    """Its size, and how many levels up the nearest element of each kind is."""
    around = list(box.lineage(14))
    tags = [outer.tag for outer in around]
    level = next((HEADING_LEVELS[tag] for tag in tags[:4] if tag in HEADING_LEVELS), 0)
    size: Features = {"heading_level": level, "font_size": _font_size(around[:3], level)}
    return size | _nesting_features(tuple(tags), tuple(_marked_as(x.marks) for x in around))


# A template repeats the same nesting for each of its cards and rows.
@lru_cache(maxsize=1024)
def _nesting_features(tags: tuple[str, ...], marks: tuple[frozenset[str], ...]) -> Features:
    features: Features = {}
    for name, group in _TAGS.items():
        features[f"in_{name}"] = next((n for n, tag in enumerate(tags[:6]) if tag in group), _NONE)
    for name, group in _REGIONS.items():
        features[f"in_{name}"] = not group.isdisjoint(tags)
    for name in _OWN_MARKS:
        features[f"own_{name}"] = next((n for n, m in enumerate(marks[:3]) if name in m), _NONE)
    for name in _OUTER_MARKS:
        features[f"outer_{name}"] = next((n for n, m in enumerate(marks) if name in m), _NONE)
    return features


def _sibling_features(layout: PageLayout, price: Candidate) -> Features:
    siblings, card, cell = layout.siblings(price), layout.card_of(price), cell_of(price.box)
    lines = layout.page.lines_in(card, 60)
    others = [p for line in lines for p in layout.prices.written.get(line.index, [])[:4]]
    controls = [x for x in lines if x.box.is_within(_TAGS["control"], 3)]
    neighbours = card.parent.children[:30] if card.parent else []
    heads = [
        " ".join(line.text[:80].lower() for box in boxes for line in layout.page.lines_in(box, 2))
        for boxes in ((cell.row_heads[:2], cell.column_heads) if cell else ((), ()))
    ]
    return (
        _has_words("row", heads[0], ("pricing", *_CONTEXT_WORDS, "tier", "credit"))
        | _has_words("column", heads[1], ("pricing", "extra", "fee", "tier", "saving", "rival"))
        | {
            "siblings": len(siblings),
            "sibling_amounts": len({sibling.amount for sibling in siblings[:40]}),
            "priced_share": len(siblings) / max(1, len(layout.lines_like(price.box))),
            "money_share": _mean([each.is_money for each in siblings[:40]]),
            "card_lines": len(card.span),
            "card_levels": price.box.depth - card.depth,
            "place_in_card": price.line.index - card.span.start,
            "card_amounts": len(others),
            "card_amounts_before": sum(other.line.index < price.line.index for other in others),
            "card_controls": len(controls),
            "card_buys": any(has_word("plans.action", x.text[:40]) for x in controls),
            "card_in_cart": any(has_word("plans.goods", x.text[:40]) for x in lines[:12]),
            "card_headings": sum(bool(line.heading_level) for line in lines[:20]),
            "card_items": sum(line.box.tag == "li" for line in lines),
            "card_neighbours": sum(bool(layout.siblings_in(price, b.span)) for b in neighbours),
            "card_picture": card.node.css_first("a img") is not None if len(card.span) < 9 else -1,
            "near_fields": sum(
                bool(box.node.css_first("input[type=range], input[type=number]"))
                for box in card.lineage(3)
                if len(box.span) < 80
            ),
            "in_table": cell is not None,
            "row_heads": len(cell.row_heads) if cell else -1,
            "row_head_length": len(heads[0]),
            "column_head_priced": bool(re.search(r"\d", heads[1])),
        }
    )


def _section_features(layout: PageLayout, price: Candidate) -> Features:
    headings = layout.page.headings_before(price.line, 12)
    card = layout.card_of(price)
    nearest = headings[0] if headings else None
    # The heading of the whole section is the last one above the first of the siblings around it.
    deck = (card.parent or card).span
    first = next((s for s in layout.siblings(price) if s.line.index in deck), price)
    top = layout.page.lines[layout.card_of(first).span.start]
    above = layout.page.headings_before(top, 1)
    context = " ".join(line.text[:100].lower() for line in layout.page.before(top, 4))
    return (
        _has_words("heading", nearest.text[:120].lower() if nearest else "", _SECTION_WORDS)
        | _has_words("section", "".join(x.text[:120].lower() for x in above), _SECTION_WORDS)
        | _has_words(
            "context", context, ("example", "rival", "aside", "extra", "saving", "pricing")
        )
        | {
            "heading_distance": price.line.index - nearest.index if nearest else _NONE,
            "pricing_heading_above": next(
                (n for n, h in enumerate(headings) if has_word("plans.pricing", h.text[:50])),
                _NONE,
            ),
            "heading_length": len(nearest.text) if nearest else -1,
            "after_questions": any(has_word("plans.questions", h.text[:80]) for h in headings),
        }
    )


def label_features(layout: PageLayout, label: Label) -> Features:
    text, lower, line = label.text, label.text.lower(), label.line
    alike = layout.lines_like(label.box)
    texts = [each.text for each in alike[:30]]
    return (
        _has_words("is", lower, (*_LABEL_WORDS, *_CONTEXT_WORDS[1:], "credit", "aside"))
        | _PART_FEATURES[label.part]
        | _box_features(label.box)
        | {
            "length": len(text),
            "words": len(text.split()),
            "other_words": len(other_words(lower)),
            "only_tier": bool(words("plans.tier").fullmatch(lower)),
            "only_terms": states_terms(text),
            "names_term": term_named(text) is not None,
            "letters": sum(map(str.isalpha, text)) / len(text),
            "starts_with_digit": text[0].isdigit(),
            "starts_lower": text[0].islower(),
            "upper_case": text.isupper(),
            "title_case": text.istitle(),
            "share_of_line": len(text) / len(line.text),
            "offset": label.start,
            "ends_sentence": line.text.endswith((".", "!", "?", "。")),
            "ends_with_colon": line.text.endswith(":"),
            "is_site": squashed(text) == squashed(layout.site_name),
            "line_amounts": len(layout.prices.written.get(line.index, [])),
            "repeats": layout.texts[text.casefold()],
            "alike": len(alike),
            "alike_distinct": len(set(texts)) / max(1, len(texts)),
            "same_text_alike": texts.count(line.text) - 1,
            "alike_tiers": _mean([has_word("plans.tier", each[:40]) for each in texts[:8]]),
            "alike_length": _mean([len(each) for each in texts[:8]]),
            # A plan's name comes back in "Everything in Pro" and "Choose Pro".
            "mentions": sum(lower in x for x in layout.openings[line.index + 1 : line.index + 41]),
        }
    )


def _mean(values: Sequence[float]) -> float:
    return sum(values) / max(1, len(values))


@lru_cache(maxsize=8192)
def _has_words(place: str, text: str, entries: tuple[str, ...]) -> Features:
    return {f"{place}_{entry}": has_word(f"plans.{entry}", text) for entry in entries}


@lru_cache(maxsize=4096)
def _marked_as(marks: str) -> frozenset[str]:
    names = {*_OWN_MARKS, *_OUTER_MARKS} if marks.strip() else ()
    return frozenset(name for name in names if anywhere(f"marks.{name}").search(marks))


def _font_size(boxes: list[Box], heading_level: int) -> float:
    """In pixels, as far as utility classes and inline styles tell."""
    for box in boxes:
        if size := _SIZE.search(f"{box.marks} {(box.attributes.get('style') or '')[:400]}"):
            if size[1]:
                return _NAMED_SIZES.get(size[1]) or 12 + 7 * int(size[1][0])
            return float(re.match(r"\d*\.?\d*", f"0{size[2]}")[0]) * (1 if size[3] == "px" else 16)  # type: ignore[index]
    return _HEADING_SIZES[heading_level]
