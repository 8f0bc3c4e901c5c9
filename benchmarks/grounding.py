"""What grounding lets through on the labelled pricing pages, and how often a recipe is learned.

Three stand-ins answer in the model's place, with no line numbers and no evidence. One gives the
labels, one invents amounts, and one swaps the prices of two plans.
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import combinations

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.assisted.grounding import Grounds, grounded_offers
from pipeline_defs.extraction.assisted.recipe import learn_recipe, replay_recipe
from pipeline_defs.extraction.assisted.scene import scene_of
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Billing, Kind, Method, Offer, Period
from training.pages import Label, LabelledPage, labelled_pages

_MIN_SHARE_STORED = 0.98
_MAX_SWAPS_PER_PAGE = 20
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


def is_stored(claim: Offer, grounds: Grounds) -> bool:
    """With every term that the claim states."""
    found = grounds.check(claim)
    if found is None:
        return False
    stated = ((claim.period, found.offer.period), (claim.billed, found.offer.billed))
    return all(ours in (None, theirs) for ours, theirs in stated)


def invented(answer: list[Offer], label: Label) -> Iterator[Offer]:
    """Each paid offer at a tenth more, at one more, and as a year's worth."""
    true = {Decimal(plan["amount"] or 0) for plan in label["plans"]}
    for offer in answer:
        if amount := offer.amount:
            guesses = (round(amount * Decimal("1.1"), 2), amount + 1, amount * 13)
            yield from (replace(offer, amount=guess) for guess in guesses if guess not in true)


def swapped(answer: list[Offer], label: Label) -> Iterator[Offer]:
    true = {(plan["plan"], plan["amount"] and Decimal(plan["amount"])) for plan in label["plans"]}
    pairs = list(combinations([offer for offer in answer if offer.amount is not None], 2))
    for one, other in pairs[:: 1 + len(pairs) // _MAX_SWAPS_PER_PAGE]:
        halves = (replace(one, amount=other.amount), replace(other, amount=one.amount))
        yield from (half for half in halves if (half.name, half.amount) not in true)


def with_other_amounts(page: LabelledPage) -> tuple[Document, dict[Decimal | None, Decimal | None]]:
    """The page with the first digit of every amount changed, and what each amount has become."""
    before, edited = page.parse(), page.parse()
    written = [each for each in scene_of(edited).candidates if each.is_written and each.amount]
    texts: dict[int, tuple[LexborNode, list[str]]] = {}
    for price in written:
        if digit := _FIRST_DIGIT.search(price.line.text, price.start, price.end):
            run = price.line.run_at(digit.start())
            node, letters = texts.setdefault(
                run.node.mem_id, (run.node, list(run.node.text_content or ""))
            )
            nth = len(_FIRST_DIGIT.findall(price.line.text, run.start, digit.start()))
            at = [found.start() for found in _FIRST_DIGIT.finditer("".join(letters))][nth]
            letters[at] = str(int(digit[0]) % 9 + 1)
    for node, letters in texts.values():
        node.replace_with("".join(letters))
    after = Document((edited.tree.html or "").encode(), before.url)
    return after, {each.amount: _with_next_digit(each.amount) for each in written}


def _with_next_digit(amount: Decimal | None) -> Decimal:
    return Decimal(_FIRST_DIGIT.sub(lambda digit: str(int(digit[0]) % 9 + 1), f"{amount:f}", 1))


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
    grounds = Grounds(document, (offer.name for offer in answer))
    lies = {
        "invented": list(invented(answer, page.label)),
        "swapped": list(swapped(answer, page.label)),
    }
    misses = [("lost", claim) for claim in answer if not is_stored(claim, grounds)]
    misses += [(f"{kind} and stored", x) for kind in lies for x in lies[kind] if grounds.check(x)]
    counts = Counter({kind: len(claims) for kind, claims in lies.items()}, true=len(answer))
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
