"""Writes the parts of a synthetic page in random styles, and records the offers among them."""

import random
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

from training.pages import Label

_WORDS = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text(encoding="utf-8"))
_MONEY = ["${}"] * 6 + ["€{}", "{} €", "£{}", "{} zł", "USD {}", "CHF {}", "{} руб.", "US${}"]
_PERIODS = ["/month", "/mo", "per month", "per user / month", "/ year", "a month", "pro Monat"] + [
    ""
] * 3
_CLASSES = {
    "name": ["plan-name", "card-title", "text-lg font-semibold"],
    "price": ["price", "plan-price", "text-4xl font-bold"],
    "note": ["description", "subtitle", "text-sm text-gray-500"],
    "badge": ["badge", "ribbon", "rounded-full text-xs"],
    "card": ["plan", "col card", "rounded-xl border"],
    "plans": ["pricing", "row", "grid gap-8"],
}
_ROWS = [
    *("<li>{n} {p}</li>", "<li>{n} – {p}</li>", "<li><b>{n}:</b> {p}</li>", "<li>{p} – {n}</li>"),
    *("<p>{n} {p}</p>", "{n} ........ {p}<br>", "<dt>{n}</dt><dd>{p}</dd>", "<p>{n}: {p}</p>"),
    *("<li><span>{n}</span><span>{p}</span></li>", "<div><div>{n}</div><div>{p}</div></div>"),
    *(
        "<h4>{n}</h4><p>{p}</p>",
        "<div><h4>{n}</h4><p>{t}</p><b>{p}</b></div>",
        "<p>{n}</p><p>{p}</p>",
    ),
    *(
        "<div><div><b>{n}</b><span>{p}</span></div><p>{t}</p></div>",
        "<div><h3>{p}</h3><p>{n}</p></div>",
    ),
    *("<p><strong>{n}</strong><br>{p}<br>{t}</p>", "<h4>{n} – {p}</h4><p>{t}</p>"),
    *["<tr><td>{n}</td><td>{p}</td></tr>"] * 3,
    *(
        "<tr><td>{n}</td><td>{t}</td><td>{p}</td></tr>",
        "<tr><td>{i}</td><td>{n}</td><td>{p}</td></tr>",
    ),
]
Item = TypeVar("Item")


@dataclass
class CardStyle:
    name_tag: str
    price_tag: str
    lead: str
    # How the card gives a second rate, or a former price.
    second: str
    remark: str
    extra: str
    has_switch: bool
    in_markup: bool
    is_boxed: bool
    is_split: bool
    features: int


class Writer:
    def __init__(self, chance: random.Random) -> None:
        self.random = chance
        self.plans: list[Label] = []
        self.head = ""
        self.firm, self.period = self.word("firms"), self.pick(_PERIODS)
        self._money, self._cents = self.pick(_MONEY), self.pick(["0", "0", "0", "0.99", "0.50"])
        # Amounts in some currencies run to thousands.
        self.scale = self.pick([1, 1, 1, 10, 100, 1000]) if self._cents == "0" else 1
        self._theme = self.pick([0, 1, 2, None, None])

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def pick(self, items: Sequence[Item]) -> Item:
        return self.random.choice(items)

    def word(self, entry: str) -> str:
        return self.words(entry, 1)[0]

    def words(self, entry: str, count: int) -> list[str]:
        return self.random.sample(_WORDS[entry].split("|"), count)

    def word_set(self, entry: str) -> list[str]:
        return self.pick(_WORDS[entry]).split("|")[: self.random.randint(2, 4)]

    def tiers(self) -> list[str]:
        return self.word_set("tiers")

    def rising(self, count: int) -> list[Decimal]:
        amounts = [self.pick([4, 8, 9, 15, 19, 29, 45, 70, 120, 490]) + self.random.randrange(4)]
        while len(amounts) < count:
            amounts.append(int(amounts[-1] * self.random.uniform(1.4, 3.5)))
        return [amount + Decimal(self._cents) for amount in amounts]

    def rate(self) -> Decimal:
        return Decimal(self.random.randrange(1, 900)).scaleb(self.pick([-2, -4]))

    def money(self, amount: Decimal, suffix: str = "") -> str:
        return self._money.format(f"{amount:f}{suffix}")

    def offer(
        self, name: str, amount: Decimal | None, unit: str | None = None, **terms: object
    ) -> str:
        """Notes an offer, and gives its price as text."""
        plan = {"plan": name, "amount": amount if amount is None else f"{amount:f}"}
        self.plans.append(plan | dict.fromkeys(("currency", "period", "billed")) | terms)
        return f"{self.money(amount or Decimal(0))} {self.period if unit is None else unit}".strip()

    def extra(self, name: str, recurs: bool = True) -> str:
        amount = Decimal(self.random.randrange(1, 60)) + Decimal("0.25") * self.chance(0.3)
        return self.offer(name, amount, None if recurs else "", kind="add_on", optional=True)

    def sentence(self) -> str:
        return self.word("sentences").format(
            self.money(self.rising(1)[0] * self.pick([1, 10, 100]))
        )

    def tag(self, tag: str, role: str, content: str) -> str:
        classes = (
            _CLASSES[role][self._theme] if role in _CLASSES and self._theme is not None else ""
        )
        return f"<{tag} class='{classes}'>{content}</{tag}>"

    def box(self, content: str, role: str) -> str:
        return self.tag("section" if role == "section" else "div", role, content)

    def heading(self, text: str) -> str:
        return f"<h2>{text}</h2>" + f"<p>{self.word('taglines')}</p>" * self.chance(0.3)

    def button(self) -> str:
        return f"<a class='button' href='/join'>{self.word('actions')}</a>"

    def table(self, rows: list[list[str]]) -> str:
        table, row, head, cell = self.pick(
            [("table", "tr", "th", "td"), ("table", "tr", "td", "td"), ("div",) * 4]
        )
        lines = (
            "".join(self.tag(cell if n else head, "", text) for text in texts)
            for n, texts in enumerate(rows)
        )
        return self.tag(table, "", "".join(self.tag(row, "", line) for line in lines))

    def list_style(self) -> Callable[[list[tuple[str, str]]], str]:
        row, lead = self.pick(_ROWS), self.pick(["", "", "", "", "from "])
        outer = {"<li": "ul", "<tr": "table", "<dt": "dl"}.get(row[:3], "div")
        head = "<tr><th>Service<th>Price" * (row.count("<td") == 2 and self.chance(0.5))

        def written(rows: list[tuple[str, str]]) -> str:
            lines = (
                row.format(n=name, p=lead + price, t=self.word("taglines"), i=f"0{n}")
                for n, (name, price) in enumerate(rows)
            )
            return self.tag(outer, "", head + "".join(lines))

        return written

    def card_style(self) -> CardStyle:
        second = self.pick(
            [
                "",
                "",
                "",
                "",
                "",
                "",
                "year",
                "annual",
                "monthly",
                "hidden",
                "sum",
                "struck",
                "bare",
                "was",
            ]
        )
        return CardStyle(
            name_tag=self.pick(["h2", "h3", "h3", "h3", "h4", "div", "p"]),
            price_tag=self.pick(["p", "p", "div", "div", "h2", "h4"]),
            lead=f"{self.word('price_leads')} " * self.chance(0.15),
            second=second if "mo" in self.period or second in ("struck", "bare", "was") else "",
            remark=self.word("remarks") * self.chance(0.3),
            extra=self.word("extras") * self.chance(0.2),
            has_switch=second == "hidden" or self.chance(0.15),
            in_markup=self.chance(0.05),
            is_boxed=self.chance(0.9),
            features=self.pick([2, 3, 5, 12]),
            is_split=self.chance(0.5),
        )

    def card(self, style: CardStyle, order: str, name: str, kind: str, amount: Decimal) -> str:
        """`order` has a letter for each part: Name, Tagline, Price, Features, Action, or Line."""
        price, notes = self._card_price(style, name, kind, amount)
        items = self.words("features", style.features)
        if style.extra and kind == "paid":
            items.append(f"{style.extra} {self.extra(style.extra)}")
        if style.remark and kind == "paid":
            remark = style.remark.replace("{}", self.money(amount * self.pick([2, 50]) + 1))
            if len(style.remark) % 2:
                items.append(remark)
            else:
                notes += self.tag("p", "note", remark)
        head = f"<h4>{_WORDS['feature_heads'].split('|')[len(order)]}</h4>" * (
            style.name_tag == "h3" and style.is_split
        )
        parts = {
            "N": self.tag(style.name_tag, "name", name),
            "T": self.tag("h4" if style.price_tag == "h2" else "p", "note", self.word("taglines")),
            "P": self.tag(style.price_tag, "price", price) + notes,
            "L": self.tag(style.name_tag, "name", f"{name} – {price}") + notes,
            "F": head + "<ul>" + "".join(f"<li>{item}</li>" for item in items) + "</ul>",
            "A": self.button(),
        }
        if style.in_markup and kind == "paid":
            parts |= {"P": "", "L": parts["N"]}
        badge = self.tag("div", "badge", self.word("badges")) * self.chance(0.15)
        content = badge + "".join(parts[letter] for letter in order)
        return self.box(content, "card") if style.is_boxed else content

    def _card_price(
        self, style: CardStyle, name: str, kind: str, amount: Decimal
    ) -> tuple[str, str]:
        if kind != "paid":
            zero = self.offer(name, Decimal(0) if kind == "free" else None)
            words = self.word("free_prices" if kind == "free" else "quotes")
            return (zero if kind == "free" and self.chance(0.5) else words), ""
        price, higher = self.offer(name, amount), amount + 1 + amount // 4
        if style.is_split:
            price = f"<span>{self.money(amount)}</span> <span>{self.period}</span>"
        former = self.money(higher)
        before = {"struck": f"<s>{former}</s> ", "bare": f"<i>{former}</i> "}.get(style.second, "")
        notes = {"was": f"Usually {former}", "sum": f"{self.money(12 * amount)} billed annually"}
        note = notes.get(style.second, "")
        if style.second == "year":
            price += f" or {self.money(10 * amount)}/year"
            self.offer(name, 10 * amount)
        if style.second == "annual":
            note = f"or {self.offer(name, amount - 1)} with an annual plan (-20%)"
        if style.second == "monthly":
            lead = "When billed annually" if style.is_split else "billed yearly,"
            note = f"{lead} or {self.offer(name, higher)} if billed monthly"
        hidden = f"<p hidden>{self.offer(name, amount - 1)}</p>" if style.second == "hidden" else ""
        return style.lead + before + price, hidden + self.tag("p", "note", note) * bool(note)
