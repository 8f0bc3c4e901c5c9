"""Tells, by SKU, name and terms, which stored offer each of a page's offers is."""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from pipeline_defs.extraction.names import ALIKE, likeness
from pipeline_defs.extraction.offers import Billing, Kind, Offer, Period
from pipeline_defs.tracking.known import KnownOffer

# "Pro+" is not "Pro", nor "1.5 l" "15 l".
_WORD = re.compile(r"[^\s,;:/|()\[\]\"'“”‘’™®©*·•–—-]+")
_LONGEST_IDENTITY = 300
# Terms that a page may leave unsaid, since the period implies them.
_IMPLIED_BILLING = {(Period.MONTH, Billing.MONTHLY), (Period.YEAR, Billing.ANNUALLY)}


def identity_of(offer: Offer) -> str:
    """Its SKU or else its name, its billing terms, its currency, and whether it is an add-on."""
    label = f"sku:{offer.sku.casefold()}" if offer.sku else f"name:{name_key(offer)}"
    terms = (offer.period, offer.billed, offer.per_seat and "seat", offer.unit, offer.currency)
    identity = "|".join([label, *(str(term or "").casefold() for term in terms)])
    identity += "|add-on" if is_add_on(offer) else ""
    if len(identity) > _LONGEST_IDENTITY or not identity.isprintable():
        return hashlib.sha256(identity.encode(errors="replace")).hexdigest()
    return identity


def is_add_on(offer: Offer) -> bool:
    return offer.kind is Kind.ADD_ON


def name_key(offer: Offer) -> str:
    """The name, whatever its case, spacing and punctuation."""
    return _plain(offer.name)


def name_words(name: str | None) -> frozenset[str]:
    return frozenset(_plain(name).split())


def are_named_alike(one: Offer, other: Offer) -> bool:
    """Whether one name has all the words of the other, as "Pro plan" has of "Pro"."""
    ours, theirs = name_words(one.name), name_words(other.name)
    return ours <= theirs or theirs <= ours


def _plain(name: str | None) -> str:
    words = _WORD.findall((name or "").replace("™", ""))
    return unicodedata.normalize("NFKC", " ".join(words)).casefold()


@dataclass(frozen=True, slots=True)
class _Labels:
    """What an offer could be recognised by, among the offers that stand beside it."""

    offer: Offer
    sku: str | None
    name: str
    # Its name, unless an offer with another SKU bears it too.
    own_name: str | None
    # What sets it apart from its siblings: "blue" of "Mug, blue". It outlives a renaming.
    variant: frozenset[str]


def _labelled(offers: Sequence[Offer]) -> list[_Labels]:
    names = [name_key(offer) for offer in offers]
    skus = [offer.sku.casefold() if offer.sku else None for offer in offers]
    bearers = Counter(name for name, _ in set(zip(names, skus, strict=True)))
    words = [frozenset(name.split()) for name in names]
    common = frozenset.intersection(*words) if words else frozenset()
    return [
        _Labels(offer, sku, name, name if bearers[name] == 1 else None, own_words - common)
        for offer, sku, name, own_words in zip(offers, skus, names, words, strict=True)
    ]


def terms_of(offer: Offer) -> Hashable:
    billed = None if (offer.period, offer.billed) in _IMPLIED_BILLING else offer.billed
    return offer.period, billed, offer.per_seat, (offer.unit or "").casefold(), is_add_on(offer)


def _by_sku(labels: _Labels) -> Hashable:
    return labels.sku


def _by_name(labels: _Labels) -> Hashable:
    return labels.own_name


def _by_variant(labels: _Labels) -> Hashable:
    # A plan under a new name may be a new plan, while a product's page stays that product's.
    is_product = labels.offer.kind is Kind.PRODUCT and labels.offer.period is None
    is_product = is_product and labels.offer.amount is not None
    return labels.variant if is_product else None


def _same_terms(old: Offer, new: Offer) -> bool:
    return terms_of(old) == terms_of(new) and old.currency == new.currency


def _one_currency_unknown(old: Offer, new: Offer) -> bool:
    """Where only one of two amounts has its code written beside it, they cannot be compared."""
    if terms_of(old) != terms_of(new) or None not in (old.currency, new.currency):
        return False
    is_written = any(each.currency and each.currency in each.evidence for each in (old, new))
    return old.amount == new.amount or not is_written


def _one_is_a_quote(old: Offer, new: Offer) -> bool:
    """An offer that says "contact sales" states no terms."""
    is_quote = new.amount is None or (old.amount is None and not (old.period or old.currency))
    return is_quote and is_add_on(old) == is_add_on(new)


def _other_currency(old: Offer, new: Offer) -> bool:
    return terms_of(old) == terms_of(new) and old.currency != new.currency


_Fits = Callable[[Offer, Offer], bool]


@dataclass(frozen=True, slots=True)
class Match:
    offer: Offer
    identity: str
    known: KnownOffer | None = None
    # The offer in another currency that this one takes the place of.
    replaces: KnownOffer | None = None


def match_offers(known: Sequence[KnownOffer], seen: Iterable[Offer]) -> list[Match]:
    """The page's distinct offers, add-ons last, each with the stored offer that it is."""
    distinct: dict[str, Offer] = {}
    for offer in sorted(seen, key=is_add_on):
        distinct.setdefault(identity_of(offer), offer)
    # Two offers share an identity after a join. The one that carries the history comes last.
    by_identity = {
        each.identity: each
        for each in sorted(known, key=lambda each: (each.stands, each.snapshot_id or 0))
    }
    same = {n: by_identity[key] for n, key in enumerate(distinct) if key in by_identity}
    replaced: dict[int, KnownOffer] = {}
    is_settled = len(same) == len(distinct) and not any(k.is_withdrawn for k in same.values())
    if known and not is_settled:
        labels = _labelled(list(distinct.values()))
        current = [each for each in known if not each.is_withdrawn]
        keys = [_by_sku, _by_name]
        if _is_same_product([each.offer for each in current], list(distinct.values())):
            keys.append(_by_variant)
        for fits in (_same_terms, _one_currency_unknown, _one_is_a_quote):
            same |= _pair(current, labels, same, fits, keys)
        withdrawn = [each for each in known if each.is_withdrawn]
        same |= _pair(withdrawn, labels, same, _same_terms, (_by_sku, _by_name))
        staying = {n: each for n, each in same.items() if not each.is_withdrawn}
        replaced = _pair(current, labels, staying, _other_currency, keys)
    return [
        Match(offer, identity, same.get(n), replaced.get(n))
        for n, (identity, offer) in enumerate(distinct.items())
    ]


def _is_same_product(old: Sequence[Offer], new: Sequence[Offer]) -> bool:
    """A page whose name and prices have all changed at once sells something else."""
    if not (old and new) or {each.amount for each in old} & {each.amount for each in new}:
        return True
    ours, theirs = (
        frozenset.intersection(*(name_words(each.name) for each in side)) for side in (old, new)
    )
    return ours <= theirs or theirs <= ours or likeness(" ".join(ours), " ".join(theirs)) > ALIKE


def _pair(
    known: Sequence[KnownOffer],
    seen: Sequence[_Labels],
    paired: dict[int, KnownOffer],
    fits: _Fits,
    keys: Sequence[Callable[[_Labels], Hashable]],
) -> dict[int, KnownOffer]:
    """More pairs, among the offers that have none, by the surest label first."""
    taken = {each.id for each in paired.values()}
    stored = list(zip(known, _labelled([each.offer for each in known]), strict=True))
    pairs: dict[int, KnownOffer] = {}
    for key in keys:
        candidates = defaultdict(list)
        for each, labels in stored:
            if each.id not in taken and key(labels) is not None:
                candidates[key(labels)].append((each, labels))
        for n, new in enumerate(seen):
            if n in paired or n in pairs:
                continue
            for each, old in candidates.get(key(new), ()):
                is_another = old.sku and new.sku and old.sku != new.sku and key is not _by_name
                if each.id not in taken and not is_another and fits(old.offer, new.offer):
                    pairs[n] = each
                    taken.add(each.id)
                    break
    return pairs
