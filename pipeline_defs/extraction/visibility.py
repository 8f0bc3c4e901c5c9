"""Tells from an element's attributes whether it is hidden or struck out. No CSS is loaded."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice

from selectolax.lexbor import LexborNode

Attributes = Mapping[str, str | None]

UNRENDERED_TAGS = frozenset(
    {"script", "style", "noscript", "template", "svg", "head", "title", "iframe", "textarea"}
)
_ROOT_TAGS = frozenset({"body", "html", "-document"})
_STRUCK_TAGS = frozenset({"del", "s", "strike"})
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
HIDING_CLASSES = frozenset(
    {"hidden", "hide", "d-none", "is-hidden", "u-hidden", "ng-hide", "tw-hidden", "uk-hidden"}
    | {"invisible", "display-none", "no-display", "w-condition-invisible", "lg:hidden", "md:hidden"}
)
# An icon font draws a picture in place of the element's word.
_ICON_CLASSES = {"material-icons", "material-icons-outlined", "material-symbols-outlined"}
_UNREAD_CLASSES = HIDING_CLASSES | _ICON_CLASSES
# "hidden md:block" hides an element on phones only.
SHOWN_WHEN_WIDE = re.compile(
    r"(?:\b(?:sm|md|lg|xl|desktop|tablet):(?:tw-)?|\bd-(?:sm|md|lg|xl)-)(?:block|flex|inline|grid|table)"
)
_WITH_CENTS = re.compile(r"\d[.,]\d\d(?!\d)")
_STRIKING_CLASS = re.compile(r"strike|line-?_?through|crossed|barr[eé]\b", re.IGNORECASE)


def hides(attributes: Attributes) -> bool:
    """Whether these attributes hide their element on a desktop screen."""
    if "hidden" in attributes:
        # React streams late content in hidden elements, and moves it into place on arrival.
        return not (attributes.get("id") or "").startswith("S:")
    style = attributes.get("style")
    if style and _HIDING_STYLE.search(style):
        return True
    classes = attributes.get("class")
    return _classes_hide(classes[:500]) if classes else False


@lru_cache(maxsize=8192)
def _classes_hide(classes: str) -> bool:
    return not _UNREAD_CLASSES.isdisjoint(classes.split()) and not SHOWN_WHEN_WIDE.search(classes)


@lru_cache(maxsize=4096)
def _classes_strike(classes: str) -> bool:
    # "hover:line-through" applies only on a condition.
    return any(_STRIKING_CLASS.search(name) and ":" not in name for name in classes.split())


def _is_one_price(element: LexborNode) -> bool:
    """A class such as "has-strikethrough" is also put around both the old price and the new."""
    return has_at_most(element, 12) and len(_WITH_CENTS.findall(element.text())) < 2


def lineage(node: LexborNode) -> Iterator[LexborNode]:
    """The element, or a text node's element, then its ancestors below `<body>`."""
    current = node if node.is_element_node else node.parent
    while current is not None and current.tag not in _ROOT_TAGS:
        yield current
        current = current.parent


def is_hidden(node: LexborNode) -> bool:
    """Whether the node, or anything around it, is not shown."""
    return any(
        element.tag in UNRENDERED_TAGS or hides(element.attributes) for element in lineage(node)
    )


def is_struck(node: LexborNode) -> bool:
    """Whether the node's text has a line through it."""
    for element in islice(lineage(node), 5):
        attributes = element.attributes
        if (
            element.tag in _STRUCK_TAGS
            or "line-through" in (attributes.get("style") or "")
            or (_classes_strike((attributes.get("class") or "")[:500]) and _is_one_price(element))
        ):
            return True
    return False


def has_at_most(element: LexborNode, count: int) -> bool:
    """Whether the element holds few others, found without counting them all."""
    return next(islice(element.traverse(), count, None), None) is None
