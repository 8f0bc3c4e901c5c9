"""Finds the history of an offer whose name or terms match no stored offer's.

Either it is only read differently, or the site renamed it or changed what its price is for.
"""

from collections.abc import Sequence
from dataclasses import replace

from pipeline_defs.extraction.names import squashed
from pipeline_defs.extraction.offers import Offer
from pipeline_defs.tracking.edits import Edits
from pipeline_defs.tracking.identity import Match, are_named_alike, name_key, terms_of
from pipeline_defs.tracking.known import KnownOffer

# The share of their features that two plans have in common, from which they are taken for one.
_SAME_FEATURES = 0.6


def with_successors(matches: list[Match], known: Sequence[KnownOffer], edits: Edits) -> list[Match]:
    """The matches, with each plan that the site renamed or rebased joined to its history."""
    taken = {each.id for match in matches for each in (match.known, match.replaces) if each}
    names = {name_key(match.offer) for match in matches}
    pairs = [
        (old, n)
        for old in known
        if old.stands and old.id not in taken
        for n, match in enumerate(matches)
        if not (match.replaces or (match.known and not match.known.is_withdrawn))
    ]
    pairs.sort(key=lambda pair: (-_overlap(pair[0].offer, matches[pair[1]].offer), _gap(*pair)))
    joined: dict[int, KnownOffer] = {}
    for old, n in pairs:
        new = matches[n].offer
        if n in joined or old.id in taken:
            continue
        if name_key(old.offer) == name_key(new):
            is_successor = edits.rebased(old, new)
        else:
            is_gone = name_key(old.offer) not in names
            is_successor = is_gone and _is_same_plan(old, new, n) and edits.renamed(old, new)
        if is_successor:
            joined[n] = old
            taken.add(old.id)
    return [replace(m, known=joined[n]) if n in joined else m for n, m in enumerate(matches)]


def _is_same_plan(known: KnownOffer, new: Offer, position: int) -> bool:
    """It has much the same features or, where none are listed, the same price and place."""
    old = known.offer
    if (terms_of(old), old.currency) != (terms_of(new), new.currency):
        return False
    if old.includes and new.includes:
        return _overlap(old, new) >= _SAME_FEATURES
    return old.amount == new.amount and known.position == position


def _overlap(old: Offer, new: Offer) -> float:
    ours, theirs = (set(map(squashed, each.includes)) for each in (old, new))
    return len(ours & theirs) / max(len(ours), len(theirs), 1)


def _gap(known: KnownOffer, position: int) -> int:
    return abs(known.position - position)


def with_rereadings(matches: list[Match], known: Sequence[KnownOffer], edits: Edits) -> list[Match]:
    """The matches, with each offer that is only named or termed differently joined to its history.

    A stored offer goes to the reading that has its amount rather than to one that has its name.
    """
    if all(match.known for match in matches):
        return matches
    taken = {
        before.id
        for match in matches
        for before in (match.known, match.replaces)
        if before
        and (_has_same_price(before.offer, match.offer) or edits.repriced(before, match.offer))
    }
    pairs = [
        (old, n)
        for old in known
        if old.stands and old.id not in taken
        for n, match in enumerate(matches)
        if match.known is None
    ]
    pairs.sort(key=lambda pair: _unlikeness(pair[0].offer, matches[pair[1]].offer))
    joined: dict[int, KnownOffer] = {}
    ids: set[int] = set()
    for old, n in pairs:
        if n not in joined and old.id not in ids and edits.is_reread(old, matches[n].offer):
            joined[n] = old
            ids.add(old.id)
    return [
        Match(match.offer, match.identity, joined.get(n))
        if n in joined or any(each and each.id in ids for each in (match.known, match.replaces))
        else match
        for n, match in enumerate(matches)
    ]


def _has_same_price(old: Offer, new: Offer) -> bool:
    currencies = {old.currency, new.currency} - {None}
    return old.amount == new.amount and len(currencies) < 2


def _unlikeness(old: Offer, new: Offer) -> tuple[bool, ...]:
    return old.amount != new.amount, not are_named_alike(old, new), terms_of(old) != terms_of(new)
