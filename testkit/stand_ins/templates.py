"""Ten page templates that set their prices in awkward ways, and a model that reads them rightly."""

from dataclasses import dataclass
from decimal import Decimal

from pipeline_defs.extraction.offers import Method, Offer, Period

# A plan's name, and its price or None for "contact sales".
Plans = list[tuple[str, Decimal | None]]


@dataclass(frozen=True)
class Template:
    """`frame` holds `{0}`, `{1}`...: each of `parts`, repeated for every plan."""

    frame: str
    parts: tuple[str, ...]
    plans: int = 3
    period: Period | None = None
    money: str = "€{}"

    def price(self, amount: Decimal | None) -> str:
        return "Contact sales" if amount is None else self.money.format(amount)

    def page(self, plans: Plans, day: int = 0, redesigned: bool = False) -> str:
        pieces = [
            "".join(part.format(name=name, price=self.price(amount)) for name, amount in plans)
            for part in self.parts
        ]
        main = self.frame.format(*pieces)
        if redesigned:
            main = f'<section class="fresh">{main}</section>'
        return (
            f'<html lang="en"><head><meta name="csrf" content="{day * 7919:x}"></head><body>'
            f'<div class="promo-bar">Day {day}: gifts under €{20 + day} are back</div>'
            f"<nav><a href='/'>Home</a></nav><main>{main}</main>"
            f"<footer><p>Generated on 2026-03-{day % 28 + 1:02} at 08:{day:02}</p></footer>"
        )

    def answer(self, plans: Plans) -> list[Offer]:
        return [
            Offer(
                name=name,
                amount=amount,
                period=self.period,
                method=Method.MODEL,
                evidence=f"{name} {self.price(amount)}",
            )
            for name, amount in plans
        ]


TEMPLATES = {
    "sentences": Template(
        "<h1>Working with us</h1>{0}",
        ("<p>Teams who choose {name} will pay {price} per month for it.</p>",),
        period=Period.MONTH,
    ),
    "list of sentences": Template(
        "<h1>Visit</h1><ul>{0}</ul>", ("<li>It takes {price} to get <b>{name}</b> from us.</li>",)
    ),
    "sentences in cards": Template(
        "<h1>Rooms</h1><div>{0}</div>",
        ("<div class=r><h3>{name}</h3><p>Quiet.</p><p>We would ask you for {price}.</p></div>",),
    ),
    "classless boxes": Template(
        "<div>{0}</div>", ("<div><div>{name}</div><div>Quiet</div><div>{price}</div></div>",)
    ),
    "flat": Template("<h1>Tours</h1>{0}", ("<h2>{name}</h2><p>Yours today for just {price}</p>",)),
    "price first": Template(
        "<div>{0}</div>", ("<div class=t><p class=a>{price}</p><p class=b>{name}</p></div>",)
    ),
    "columns": Template(
        "<table><tr><th></th>{0}</tr><tr><td>What you owe</td>{1}</tr></table>",
        ("<th>{name}</th>", "<td>{price}</td>"),
        money="{} EUR",
    ),
    "definitions": Template("<dl>{0}</dl>", ("<dt>{name}</dt><dd>comes to {price} in all</dd>",)),
    "story": Template(
        "<article>{0}</article>",
        ("<h1>{name}</h1><p>Our {name} leaves the workshop at {price}, boxed.</p>",),
        plans=1,
    ),
    "label and value": Template(
        "<div>{0}</div>",
        ("<div class=n>{name}</div><div><span>Your share:</span> <span>{price}</span></div>",),
        plans=1,
    ),
}
