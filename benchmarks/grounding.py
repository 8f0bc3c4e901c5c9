"""What grounding lets through on the labelled pricing pages, and how often a recipe is learned.

Three stand-ins answer in the model's place, with no line numbers and no evidence. One gives the
labels, one invents amounts, and one swaps the prices of two plans.
"""

import argparse
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import combinations

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.assisted.grounding import grounded_offers
from pipeline_defs.extraction.assisted.naming import key_words
from pipeline_defs.extraction.assisted.recipe import learn_recipe, replay_recipe
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Billing, Kind, Method, Offer, Period
from pipeline_defs.extraction.pricing.prices import prices_of
from training.pages import Label, LabelledPage, labelled_pages

_MIN_SHARE_STORED = 0.98
_MAX_SWAPS_PER_PAGE = 10
_AMOUNT = re.compile(r"\D{0,4}[\d.,]+\D{0,12}")
_FIRST_DIGIT = re.compile("[1-9]")


def answer_of(label: Label) -> list[Offer]:
    return [
        Offer(
            name=plan["plan"],
            amount=plan["amount"] and Decimal(plan["amount"]),
            currency=plan["currency"],
            period=Period(plan["period"]) if plan["period"] in tuple(Period) else None,
            billed=Billing(plan["billed"]) if plan["billed"] in tuple(Billing) else None,
            per_seat=bool(plan.get("per_seat")),
            kind=Kind.PLAN,
            method=Method.MODEL,
            evidence="",
        )
        for plan in label["plans"]
        if plan.get("reach", "shown") in ("shown", "hidden") and not plan.get("optional")
    ]


def is_among(claim: Offer, stored: Iterable[Offer]) -> bool:
    """With every term that the claim states."""
    return any(
        (key_words(offer.name or ""), offer.amount) == (key_words(claim.name or ""), claim.amount)
        and claim.period in (None, offer.period)
        and claim.billed in (None, offer.billed)
        for offer in stored
    )


def inventing(answer: list[Offer], document: Document) -> Iterator[list[Offer]]:
    """Every paid offer at a tenth more, one more or 13 times as much, unless the page has that."""
    written = {each.amount for each in prices_of(document).candidates}
    for factor, more in ((Decimal("1.1"), 0), (1, 1), (13, 0)):
        claims = [replace(x, amount=round(x.amount * factor + more, 2)) for x in answer if x.amount]
        yield [claim for claim in claims if claim.amount not in written]


def swapping(answer: list[Offer]) -> Iterator[list[Offer]]:
    pairs = list(combinations(answer, 2))
    for one, other in pairs[:: 1 + len(pairs) // _MAX_SWAPS_PER_PAGE]:
        amounts = {one: other.amount, other: one.amount}
        yield [replace(offer, amount=amounts.get(offer, offer.amount)) for offer in answer]


def with_other_amounts(page: LabelledPage) -> tuple[Document, dict[Decimal | None, Decimal | None]]:
    """The page with a new first digit in each amount outside its scripts, and the new amounts."""
    before, edited = page.parse(), page.parse()
    written = [each for each in prices_of(edited).candidates if each.amount]
    texts: dict[int, tuple[LexborNode, list[str]]] = {}
    for price in (each for each in written if each.is_written):
        if digit := _FIRST_DIGIT.search(price.line.text, price.start, price.end):
            run = price.line.run_at(digit.start())
            node, letters = texts.setdefault(
                run.node.mem_id, (run.node, list(run.node.text_content or ""))
            )
            nth = len(_FIRST_DIGIT.findall(price.line.text, run.start, digit.start()))
            at = [found.start() for found in _FIRST_DIGIT.finditer("".join(letters))][nth]
            letters[at] = _with_next_digit(digit[0])
    for node, letters in texts.values():
        node.replace_with("".join(letters))
    for box in edited.page.boxes:
        for key, value in box.attributes.items():
            if key.startswith("data-") and _AMOUNT.fullmatch(value or ""):
                box.node.attrs[key] = _with_next_digit(value or "")
    after = Document((edited.tree.html or "").encode(), before.url)
    return after, {each.amount: Decimal(_with_next_digit(f"{each.amount:f}")) for each in written}


def _with_next_digit(text: str) -> str:
    return _FIRST_DIGIT.sub(lambda digit: str(int(digit[0]) % 9 + 1), text, 1)


def recipe_result(page: LabelledPage, document: Document, answer: list[Offer]) -> str:
    offers = grounded_offers(document, answer)
    recipe = learn_recipe(document, offers) if len(offers) == len(set(answer)) else None
    if recipe is None:
        return "not learned"
    after, amounts = with_other_amounts(page)
    replayed = replay_recipe(after, recipe)
    if replayed is None:
        return "does not fit"
    wanted = {(offer.name, amounts.get(offer.amount, offer.amount)) for offer in offers}
    return "replays" if {(each.name, each.amount) for each in replayed} == wanted else "misreads"


def score(page: LabelledPage) -> tuple[Counter[str], list[str]]:
    """The page's counts, and its misses in words."""
    document, answer = page.parse(), answer_of(page.label)
    stored = grounded_offers(document, answer)
    misses = [("lost", claim) for claim in answer if not is_among(claim, stored)]
    counts = Counter(true=len(answer))
    true = {(x["plan"], x["amount"] and Decimal(x["amount"])) for x in page.label["plans"]}
    for kind, answers in (("invented", inventing(answer, document)), ("swapped", swapping(answer))):
        for claims in answers:
            false = [claim for claim in claims if (claim.name, claim.amount) not in true]
            stored = grounded_offers(document, claims) if false else ()
            counts[kind] += len(false)
            bare = (replace(claim, period=None, billed=None) for claim in false)
            misses += [(f"{kind} and stored", claim) for claim in bare if is_among(claim, stored)]
    counts.update(kind for kind, _ in misses)
    words = [f"{kind}: {x.name} {x.amount} {x.period or ''} {x.billed or ''}" for kind, x in misses]
    if any(offer.amount for offer in answer):
        result = recipe_result(page, document, answer)
        counts.update(["priced pages", result])
        words += [f"recipe: {result}"] * (result != "replays")
    return counts, words


def report(counts: Counter[str]) -> bool:
    """Prints the figures, and returns whether they meet the targets."""
    share = 1 - counts["lost"] / counts["true"]
    print(f"true offers stored: {share:.1%} of {counts['true']} (target: {_MIN_SHARE_STORED:.0%})")
    for kind in ("invented", "swapped"):
        print(f"{kind} offers stored: {counts[f'{kind} and stored']} of {counts[kind]} (target: 0)")
    print(
        f"of {counts['priced pages']} priced pages, a recipe is learned and reads new amounts on "
        f"{counts['replays']}, and misreads them on {counts['misreads']} (target: 0)"
    )
    faults = ("invented and stored", "swapped and stored", "misreads")
    return share >= _MIN_SHARE_STORED and not any(counts[fault] for fault in faults)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set-aside", action="store_true", help="score the set-aside sites")
    is_set_aside = parser.parse_args().set_aside
    if "PRICETRAIL_REPOSITORIES" not in os.environ:
        print("Skipped: PRICETRAIL_REPOSITORIES names no folder of the pages' repositories.")
        return 0
    total: Counter[str] = Counter()
    for page in labelled_pages("pricing", set_aside=is_set_aside):
        counts, misses = score(page)
        total += counts
        # Nothing may be tuned on the set-aside sites, so their misses are not shown.
        if misses and not is_set_aside:
            print(page.label["id"], "; ".join(misses))
    return int(not report(total))


if __name__ == "__main__":
    sys.exit(main())
