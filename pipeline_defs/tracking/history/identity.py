"""Matches each offer read from a page to a stored offer, by its SKU, name and billing terms."""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from pipeline_defs.extraction.offers import Billing, Kind, Offer, Period
from pipeline_defs.extraction.text import SIMILAR, similarity
from pipeline_defs.tracking.history.known import KnownOffer

# "Pro+" is not "Pro", nor "1.5 l" "15 l".
_WORD = re.compile(r"[^\s,;:/|()\[\]\"'“”‘’™®©*·•–—-]+")
_LONGEST_IDENTITY = 300
_by_sku, _by_name = attrgetter("sku"), attrgetter("own_name")
# Terms that a page may leave unsaid, since the period implies them.
_IMPLIED_BILLING = {(Period.MONTH, Billing.MONTHLY), (Period.YEAR, Billing.ANNUALLY)}


def identity_of(offer: Offer) -> str:
    """The offer's key: SKU or else name, billing terms, currency, and whether it is an add-on."""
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
    """The name, normalized for case, spacing and punctuation."""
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
    """The keys by which an offer can be recognised among the other offers of its page."""

    offer: Offer
    sku: str | None
    name: str
    # The name, or None if an offer with another SKU has it too.
    own_name: str | None
    # The words that differ from its siblings', like "blue" in "Mug, blue". They survive a rename.
    variant: frozenset[str]


def _labelled(offers: Sequence[Offer]) -> list[_Labels]:
    names = [name_key(offer) for offer in offers]
    skus = [offer.sku.casefold() if offer.sku else None for offer in offers]
    skus_by_name = Counter(name for name, _ in set(zip(names, skus, strict=True)))
    words = [frozenset(name.split()) for name in names]
    common = frozenset.intersection(*words) if words else frozenset()
    return [
        _Labels(offer, sku, name, name if skus_by_name[name] == 1 else None, own_words - common)
        for offer, sku, name, own_words in zip(offers, skus, names, words, strict=True)
    ]


def terms_of(offer: Offer) -> Hashable:
    billed = None if (offer.period, offer.billed) in _IMPLIED_BILLING else offer.billed
    return offer.period, billed, offer.per_seat, (offer.unit or "").casefold(), is_add_on(offer)


def _by_variant(labels: _Labels) -> Hashable:
    # Only for products: a plan with a new name may be a new plan.
    is_product = labels.offer.kind is Kind.PRODUCT and labels.offer.period is None
    is_product = is_product and labels.offer.amount is not None
    return labels.variant if is_product else None


def _same_terms(old: Offer, new: Offer) -> bool:
    return terms_of(old) == terms_of(new) and old.currency == new.currency


def _one_currency_unknown(old: Offer, new: Offer) -> bool:
    """Amounts are not comparable if only one has a currency code written beside it."""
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
_Key = Callable[[_Labels], Hashable]


@dataclass(frozen=True, slots=True)
class Match:
    """An offer that was read, and the stored offer that it corresponds to, if any."""

    offer: Offer
    identity: str
    known: KnownOffer | None = None
    # After a change of currency: the stored offer in the old currency.
    replaces: KnownOffer | None = None


def match_offers(known: Sequence[KnownOffer], seen: Iterable[Offer]) -> list[Match]:
    """Matches the page's distinct offers, in order and with add-ons last."""
    distinct: dict[str, Offer] = {}
    for offer in sorted(seen, key=is_add_on):
        distinct.setdefault(identity_of(offer), offer)
    # Two offers share an identity after a join. The one that carries the history comes last.
    by_identity = {
        each.identity: each
        for each in sorted(known, key=lambda each: (each.is_current, each.snapshot_id or 0))
    }
    same = {n: by_identity[key] for n, key in enumerate(distinct) if key in by_identity}
    replaced: dict[int, KnownOffer] = {}
    is_settled = len(same) == len(distinct) and not any(k.is_withdrawn for k in same.values())
    if known and not is_settled:
        labels = _labelled(list(distinct.values()))
        current = [each for each in known if not each.is_withdrawn]
        keys: list[_Key] = [_by_sku, _by_name]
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
    """False if the name and all prices changed at once: the URL now sells another product."""
    if not (old and new) or {each.amount for each in old} & {each.amount for each in new}:
        return True
    ours, theirs = (
        frozenset.intersection(*(name_words(each.name) for each in side)) for side in (old, new)
    )
    return (
        ours <= theirs or theirs <= ours or similarity(" ".join(ours), " ".join(theirs)) > SIMILAR
    )


def _pair(
    known: Sequence[KnownOffer],
    seen: Sequence[_Labels],
    paired: dict[int, KnownOffer],
    fits: _Fits,
    keys: Sequence[_Key],
) -> dict[int, KnownOffer]:
    """Matches offers not yet in `paired`, by their index in `seen`. `keys` are tried in order."""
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
