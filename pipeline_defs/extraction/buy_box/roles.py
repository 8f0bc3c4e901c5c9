"""Decides what an amount is, from the words and the classes around it."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from pipeline_defs.extraction.buy_box import wording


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


_ROLES_BY_WORDS_AFTER = (
    (Role.UNIT, wording.UNIT_AFTER),
    (Role.INSTALMENT, wording.INSTALMENT_AFTER),
    (Role.CONDITIONAL, wording.CONDITIONAL_AFTER),
    (Role.SAVING, wording.SAVING_AFTER),
    (Role.REGULAR, wording.LIST_AFTER),
    (Role.CURRENT, wording.BIDS_AFTER),
)
_ROLES_BY_WORDS_BEFORE = (
    (Role.SAVING, wording.SAVING_BEFORE),
    (Role.INSTALMENT, wording.INSTALMENT_BEFORE),
    (Role.CHARGE, wording.SHIPPING_BEFORE),
    (Role.CHARGE, wording.FEE_BEFORE),
    (Role.UNIT, wording.UNIT_BEFORE),
    (Role.CHOICE, wording.LAST_RESORT_BEFORE),
    (Role.OTHER_PRODUCT, wording.OTHER_SELLER_BEFORE),
    (Role.CONDITIONAL, wording.CONDITIONAL_BEFORE),
    (Role.OPENING_BID, wording.OPENING_BID_BEFORE),
    (Role.CHARGE, wording.CONVERSION_BEFORE),
    (Role.REGULAR, wording.LIST_BEFORE),
    (Role.CURRENT, wording.CURRENT_BEFORE),
    (Role.CURRENT, wording.ADD_TO_CART),
)
_ROLES_BY_CLASS = (
    (
        Role.FORMER,
        r"(?<!has )(?<!no )\b(?:old|was|compare|compared|previous"
        r"|price before|before price|former|rrp|msrp|uvp|mrp"
        r"|pseudo|slashed)\b|oldprice|priceold|wasprice|listprice"
        r"|list price|price list\b|a text price",
    ),
    (Role.INSTALMENT, r"instal?lment|financ|monthly|klarna|afterpay|affirm|parcel|cuota|\bemi\b"),
    (Role.UNIT, r"unit ?price|price (?:per|unit)\b|per unit|grundpreis|\bppu\b"),
    (Role.CHARGE, r"(?<!and )(?<!free )(?:shipping|delivery)|eco ?(?:tax|part)|deposit"),
    (Role.SAVING, r"\b(?:you ?)?sav(?:e|ed|ings?)\b|discount (?:amount|badge|label)|cashback"),
    (Role.CONDITIONAL, r"(?<!non )\b(?:member|loyalty|club|subscription|tier)\b"),
    (
        Role.NET,
        r"exc?l?(?:uding)? (?:tax|vat)|without tax|\bnetto?\b"
        r"|exvat|no ?(?:tax|vat)|price tax\b(?! inc)",
    ),
    (
        Role.CURRENT,
        r"\b(?:sale|special|final|current|now|new|actual|reduced|discounted|promo|offer|sales"
        r"|selling|ins)\b|saleprice|pricenew|newprice|ourprice",
    ),
    (
        Role.REGULAR,
        r"(?<!font )(?<!text )\b(?:regular|original|orig|retail)\b"
        r"|(?:standard|normal|base) price|price (?:standard|normal|base)\b",
    ),
)
_CLASS_PATTERNS = tuple((role, re.compile(words)) for role, words in _ROLES_BY_CLASS)
_SIGNED = re.compile(r"(?:^|[\s(])([-−–+])$|(?:^|\()\+ $")


def role_of(before: str, after: str, surroundings: Surroundings) -> Role:
    """`before` and `after` are the lower-case words on each side, up to any other amount."""
    if surroundings.elsewhere:
        return Role.OTHER_PRODUCT
    if surroundings.struck:
        return Role.STRUCK
    by_words = _role_by_words(before, after)
    if by_words not in (None, Role.CURRENT, Role.REGULAR):
        return by_words or Role.PLAIN
    if surroundings.in_choice:
        return Role.CHOICE
    by_class = surroundings.named_role
    # "unit-price" with no unit beside it is the price of one item.
    if by_class is Role.UNIT and (not after.strip() or wording.PER_ITEM_AFTER.match(after)):
        by_class = None
    if by_class in (None, Role.CURRENT, Role.REGULAR):
        return by_words or by_class or Role.PLAIN
    return Role.CURRENT if by_words is Role.CURRENT else by_class or Role.PLAIN


# A shop's pages, and most shops, put the same words around their amounts.
@lru_cache(maxsize=4096)
def _role_by_words(before: str, after: str) -> Role | None:
    if after:
        for role, words in _ROLES_BY_WORDS_AFTER:
            if words.match(after):
                return role
        if wording.SHIPPING_AFTER.match(after) and not wording.SHIPPING_NOTE_AFTER.match(after):
            return Role.CHARGE
    if signed := _SIGNED.search(before):
        return Role.CHARGE if "+" in signed[0] else Role.SAVING
    if _is_net(before, after):
        return Role.NET
    # "Free delivery. Was $30, now" ends in the word that counts, so the last match wins.
    matches = [
        (match.end(), -rank, role)
        for rank, (role, words) in enumerate(_ROLES_BY_WORDS_BEFORE if before else ())
        for match in words.finditer(before)
    ]
    return max(matches, key=lambda match: match[:2])[2] if matches else None


def _is_net(before: str, after: str) -> bool:
    # "£10 ex VAT £12 inc VAT" and "ex VAT: £10 inc VAT: £12" both put a label between the two.
    own_after = "" if after.rstrip().endswith(":") else after[:22]
    net_after, gross_after = wording.NET.search(own_after), wording.GROSS.search(own_after)
    if net_after or gross_after:
        return bool(net_after and not (gross_after and gross_after.start() < net_after.start()))
    return bool(wording.NET.search(before[-22:]))


@lru_cache(maxsize=4096)
def role_of_name(name: str) -> Role | None:
    """The role that the words in an element's classes give to its amount."""
    return next((role for role, words in _CLASS_PATTERNS if words.search(name)), None)
