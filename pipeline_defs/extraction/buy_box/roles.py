"""Decides what an amount is, from the words and the classes around it."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from pipeline_defs.extraction.lexicon import anywhere, stems


class Role(Enum):
    PLAIN = auto()
    # Marked as what is charged now, beside some other price.
    CURRENT = auto()
    # Marked as the regular price. Where nothing undercuts it, it is the price.
    REGULAR = auto()
    # Its class calls it the old price, which some themes do even when there is no new one.
    FORMER = auto()
    STRUCK = auto()
    NET = auto()
    # Where an auction starts. It is the price until someone bids.
    OPENING_BID = auto()
    UNIT = auto()
    INSTALMENT = auto()
    MEMBERS = auto()
    CONDITIONAL = auto()
    CHOICE = auto()
    SAVING = auto()
    CHARGE = auto()
    OTHER_PRODUCT = auto()


class Surroundings(NamedTuple):
    """What the elements around an amount say of it."""

    # What the classes say of the innermost element that holds this amount and no other.
    named_role: Role | None = None
    in_price_element: bool = False
    emphasised: bool = False
    in_choice: bool = False
    struck: bool = False
    elsewhere: bool = False


# Each role with its entry in the lexicon. Of two that match alike, the earlier counts.
_ROLES_BY_WORDS_AFTER = (
    (Role.UNIT, "shops.unit-after"),
    (Role.INSTALMENT, "shops.instalment-after"),
    (Role.CURRENT, "shops.non-members-after"),
    (Role.MEMBERS, "shops.members-after"),
    (Role.CONDITIONAL, "shops.conditional-after"),
    (Role.SAVING, "shops.saving-after"),
    (Role.REGULAR, "shops.list-after"),
    (Role.CURRENT, "shops.bids-after"),
)
_ROLES_BY_WORDS_BEFORE = (
    (Role.SAVING, "shops.saving-before"),
    (Role.INSTALMENT, "shops.instalment-before"),
    (Role.CHARGE, "shops.charge-before"),
    (Role.UNIT, "shops.unit-before"),
    (Role.CHOICE, "shops.last-resort-before"),
    (Role.OTHER_PRODUCT, "shops.other-seller-before"),
    (Role.CURRENT, "shops.non-members"),
    (Role.MEMBERS, "shops.members-before"),
    (Role.CONDITIONAL, "shops.conditional-before"),
    (Role.OPENING_BID, "shops.opening-bid-before"),
    (Role.REGULAR, "shops.list-before"),
    (Role.CURRENT, "shops.current-before"),
)
_ROLES_BY_CLASS = (
    (Role.FORMER, "shops.former-class"),
    (Role.INSTALMENT, "shops.instalment-class"),
    (Role.UNIT, "shops.unit-class"),
    (Role.CHARGE, "shops.charge-class"),
    (Role.SAVING, "shops.saving-class"),
    (Role.MEMBERS, "shops.members-class"),
    (Role.CONDITIONAL, "shops.conditional-class"),
    (Role.NET, "shops.net-class"),
    (Role.CURRENT, "shops.current-class"),
    (Role.REGULAR, "shops.regular-class"),
)
_SIGNED = re.compile(r"(?:^|[\s(])([-−–+])$|(?:^|\()\+ $")


def role_of(before: str, after: str, surroundings: Surroundings) -> Role:
    """`before` and `after` are the lower-case words on each side, up to any other amount."""
    if surroundings.elsewhere:
        return Role.OTHER_PRODUCT
    if surroundings.struck:
        return Role.STRUCK
    by_words = _role_by_words(before, after)
    if by_words and by_words not in (Role.CURRENT, Role.REGULAR):
        return by_words
    if surroundings.in_choice:
        return Role.CHOICE
    by_class = surroundings.named_role
    # "unit-price" with no unit beside it is the price of one item.
    if by_class is Role.UNIT and (
        not after.strip() or anywhere("shops.per-item-after").match(after)
    ):
        by_class = None
    if by_class is None or by_class in (Role.CURRENT, Role.REGULAR):
        return by_words or by_class or Role.PLAIN
    return by_words if by_words is Role.CURRENT and by_class is not Role.MEMBERS else by_class


# A shop's pages, and most shops, put the same words around their amounts.
@lru_cache(maxsize=4096)
def _role_by_words(before: str, after: str) -> Role | None:
    if after:
        for role, entry in _ROLES_BY_WORDS_AFTER:
            if anywhere(entry).match(after):
                return role
        is_note = anywhere("shops.shipping-note-after").match(after)
        if anywhere("shops.charge-after").match(after) and not is_note:
            return Role.CHARGE
    if signed := _SIGNED.search(before):
        return Role.CHARGE if "+" in signed[0] else Role.SAVING
    if _is_net(before, after):
        return Role.NET
    # "Free delivery. Was $30, now" ends in the word that counts, so the last match wins.
    matches = [
        (match.end(), -rank, role)
        for rank, (role, entry) in enumerate(_ROLES_BY_WORDS_BEFORE if before else ())
        for match in stems(entry).finditer(before)
    ]
    return max(matches, key=lambda match: match[:2])[2] if matches else None


def _is_net(before: str, after: str) -> bool:
    # "£10 ex VAT £12 inc VAT" and "ex VAT: £10 inc VAT: £12" both put a label between the two.
    own_after = "" if after.rstrip().endswith(":") else after[:22]
    net_after, gross_after = (
        stems("shops.net").search(own_after),
        stems("shops.gross").search(own_after),
    )
    if net_after or gross_after:
        return bool(net_after and not (gross_after and gross_after.start() < net_after.start()))
    return bool(stems("shops.net").search(before[-22:]))


@lru_cache(maxsize=4096)
def role_of_name(name: str) -> Role | None:
    """The role that the words in an element's classes give to its amount."""
    return next((role for role, entry in _ROLES_BY_CLASS if anywhere(entry).search(name)), None)
