"""Makes labelled pages from `examples.toml`, with other names and surroundings each time."""

import random
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from training.invented_parts import Writer
from training.pages import Label, LabelledPage

_EXAMPLES = tomllib.loads(Path(__file__).with_name("examples.toml").read_text(encoding="utf-8"))
_FEATURES = "<ul><li>5 projects</li><li>Unlimited exports</li><li>Extra seats $3/mo</li></ul>"
_NO_TERMS = dict.fromkeys(("currency", "period", "billed"))
_EXTRA = {"plan": "Extra seats", "amount": "3", "kind": "add_on", "optional": True} | _NO_TERMS


def example_pages(seed: int) -> Iterator[LabelledPage]:
    """One page for each example. Its label's `id` is the example's name."""
    for name, card in _EXAMPLES["cards"].items():
        yield _cards(name, card, Writer(random.Random(f"{seed} {name}")))
    for name, example in _EXAMPLES["pages"].items():
        yield _page(name, example, Writer(random.Random(f"{seed} {name}")))


def _cards(example: str, card: str, writer: Writer) -> LabelledPage:
    # Some real prices must lack a period too, or the model would learn that they all have one.
    card = card.replace("${price}/mo<", "${price}<") if writer.chance(0.4) else card
    # A card's other amounts, such as a former price, are written for prices under 30.
    most = 30 if re.search(r"\$\d", card) else writer.pick([30, 200, 3000])
    prices = zip(writer.tiers(), sorted(writer.random.sample(range(9, most), 4)), strict=False)
    plans = [{"plan": name, "amount": str(price)} | _NO_TERMS for name, price in prices]
    cards = "".join(
        card.format(
            name=plan["plan"],
            price=plan["amount"],
            digits="".join(f"<span>{digit}</span>" for digit in plan["amount"]),
            features=_FEATURES,
            button=writer.button(),
        )
        for plan in plans
    )
    heading = f"<h2>{writer.word('headings')}</h2>" * writer.chance(0.6)
    html = f"<h1>{writer.word('slogans')}</h1>" * writer.chance(0.4)
    html += writer.pick(["<section>{}</section>", "{}"]).format(f"{heading}<div>{cards}</div>")
    plans += [_EXTRA] * (_FEATURES in cards)
    return _labelled(
        example,
        writer.pick(["/", "/pricing", "/pricing"] if heading else ["/pricing"]),
        html,
        {"plans": plans},
    )


def _page(name: str, example: Label, writer: Writer) -> LabelledPage:
    others = dict(zip(("Sprout", "Orchard", "Forest"), writer.tiers(), strict=False))
    others |= dict(zip(("Stroll", "Ramble", "Hike"), writer.words("services", 3), strict=True))

    def renamed(text: str) -> str:
        return re.sub("|".join(others), lambda found: others[found[0]], text)

    plans = [
        fields | {"plan": renamed(plan), "amount": None if amount == "quote" else amount}
        for key, fields in (("offers", _NO_TERMS), ("add_ons", _EXTRA))
        for offer in filter(None, example.get(key, "").split(", "))
        for plan, _, amount in [offer.rpartition(" ")]
    ]
    is_wrapped = writer.chance(0.5) and not example["html"].startswith(("<title", "<h1", "<script"))
    html = renamed(example["html"])
    html = f"<h1>{writer.firm}</h1><section>{html}</section>" if is_wrapped else html
    label = {"plans": plans} | ({"prices": []} if example.get("shop") else {})
    return _labelled(name, example.get("path") or writer.pick(["/", "/pricing"]), html, label)


def _labelled(name: str, path: str, html: str, label: Label) -> LabelledPage:
    origin = {"id": name, "url": f"https://acme.example{path}", "kind": "example", "invented": True}
    return LabelledPage(origin | label, html.encode())
