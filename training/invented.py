"""Invents labelled pages, which teach the layouts that too few of the real pages show.

They only train. No figure is measured on them.
"""

import json
import random
from collections.abc import Iterator

from training.invented_parts import Writer
from training.pages import LabelledPage

_BUTTONS = ["Add to cart", "Add to basket", "In den Warenkorb", "Buy now", "Ajouter au panier", ""]
_NOTES = [
    *("<p>In stock</p>", "<p>Sold out</p>", "<p>SKU: K-1042</p>", "<p>Free delivery over {}</p>"),
    *("<p>or {}/month for 12 months</p>", "<p>Was {}</p>", "<p>You save {}</p>", "", "", ""),
]
_NO_PRICES = [
    "<p>Out of stock</p>",
    "<p>Most people spend <b>{}</b></p>",
    "<h2>{} a metre</h2>",
    "<p>{} each year</p>",
    "<ul><li><a href='/1'>Lid</a> {0}</li><li><a href='/2'>Strap</a> {0}</li></ul>",
]
_PATHS = ["/products/{}", "/product/{}", "/p/{}", "/{}", "/{}.html", "/shop/{}", "/{}-40512", ""]


def invented_page(seed: int) -> LabelledPage:
    return _Page(random.Random(seed)).written()


class _Page(Writer):
    def written(self) -> LabelledPage:
        main = self.random.choices(
            [
                self.cards,
                self.plan_table,
                self.price_list,
                self.matrix,
                self.prose,
                self.lone,
                None,
            ],
            [36, 9, 20, 8, 7, 6, 14],
        )[0]
        path = self.pick(
            ["/pricing", "/pricing", "/prices", "/plans", "/", "/", "/services", "/product", "/buy"]
        )
        title = self.word("headings" if "pri" in path else "slogans")
        asides = [self.questions, self.figures, self.rivals, self.testimonial]
        sections = [aside() for aside in asides if self.chance(0.2)]
        if main:
            body = self.heading(self.word("headings" if self.chance(0.7) else "slogans"))
            body = body * self.chance(0.85) + main()
            sections += [self.extras()] * self.chance(0.15) if self.plans else []
            sections.insert(self.chance(0.2), body)
        else:
            path, title, body = self.pick([self.article, self.listing, self.home])()
            sections.insert(0, body)
        menu = "<nav><a href='/'>Home</a> <a href='/pricing'>Pricing</a> <a>Contact us</a></nav>"
        html = (
            f"<title>{title} | {self.firm}</title>{self.head}{menu * self.chance(0.6)}"
            + f"<h1>{title}</h1>" * self.chance(0.7)
            + self.filler() * (path == "/" or self.chance(0.3))
            + "".join(self.box(section, "section") for section in sections)
            + self.filler()
            + f"<footer>© 2026 {self.firm}</footer>" * self.chance(0.6)
        )
        label = {
            "id": "",
            "url": f"https://firm.example{path}",
            "kind": "invented",
            "invented": True,
        }
        label |= {"prices": []} if title == "Shop" else {}
        return LabelledPage(label | {"plans": self.plans}, html.encode())

    def paragraph(self) -> str:
        return " ".join(self.words("taglines", self.pick([1, 8])))

    def filler(self) -> str:
        """Sections with no amount, since real pages are long."""
        sections = (
            self.heading(self.word("slogans"))
            + "".join(
                f"<h3>{name}</h3><p>{self.paragraph()}</p>" for name in self.words("features", 3)
            )
            + self.button()
            for _ in range(self.pick([0, 0, 1, 3, 8]))
        )
        return "".join(self.box(section, "section") for section in sections)

    def cards(self) -> str:
        names = self.tiers()
        order = self.pick(
            [
                "NTPAF",
                "NPTFA",
                "NPFA",
                "NPA",
                "NP",
                "NTFPA",
                "NFPA",
                "PNFA",
                "PNA",
                "NTP",
                "LFA",
                "LT",
                "NP",
                "NPF",
            ]
        )
        kinds = ["paid"] * len(names)
        if self.chance(0.4):
            names, kinds = [self.word("free_tiers"), *names], ["free", *kinds]
        if self.chance(0.4):
            names, kinds = [*names[:4], self.word("quote_tiers")], [*kinds[:4], "quote"]
        style = self.card_style()
        amounts = iter(self.rising(len(names)))
        cards = [
            self.card(style, order, name, kind, next(amounts))
            for name, kind in dict(zip(names, kinds, strict=True)).items()
        ]
        if style.in_markup:
            paid = [p for p in self.plans if p["amount"] not in (None, "0") and "kind" not in p]
            offers = [{"@type": "Offer", "name": p["plan"], "price": p["amount"]} for p in paid]
            data = json.dumps({"@type": "Product", "name": self.firm, "offers": offers})
            self.head = f'<script type="application/ld+json">{data}</script>'
        elif self.chance(0.15):
            # Software firms mark their pricing pages up as products, for the search engines.
            offer = {
                "@type": "Offer",
                "price": next(
                    p["amount"]
                    for p in self.plans
                    if p["amount"] not in (None, "0") and "kind" not in p
                ),
            }
            data = json.dumps(
                {"@type": "Product", "name": self.firm, "sku": "APP-1", "offers": offer}
            )
            self.head = f'<script type="application/ld+json">{data}</script>'
        switch = "<div><button class='active'>Monthly</button><button>Yearly</button></div>"
        comparison = self.comparison(names, None) if self.chance(0.2) else ""
        return switch * style.has_switch + self.box("".join(cards), "plans") + comparison

    def plan_table(self) -> str:
        names = self.tiers()
        prices = [self.offer(n, a) for n, a in zip(names, self.rising(len(names)), strict=True)]
        if self.chance(0.6):
            return self.comparison(names, prices)
        fees = ["Setup"] * self.chance(0.3)
        rows = [
            [name, f"{5 * n + 5} GB", price, *(self.extra(name, False) for _ in fees)]
            for n, (name, price) in enumerate(zip(names, prices, strict=True))
        ]
        return self.table([["Plan", "Storage", "Price", *fees], *rows])

    def comparison(self, names: list[str], prices: list[str] | None) -> str:
        cells = ["✓", "✓", "—", "5", "Unlimited", "Custom", "Free", "100"]
        rows = [[self.word("features"), *(self.pick(cells) for _ in names)] for _ in range(4)]
        if self.chance(0.4):
            extra = self.word("extras")
            rows.append([extra, *(self.extra(extra) for _ in names)])
        if self.chance(0.25):
            rows.append(
                [self.word("limits"), *(self.money(a * 20) for a in self.rising(len(names)))]
            )
        self.random.shuffle(rows)
        if prices and self.chance(0.25):
            names = [f"<h3>{name}</h3>{price}" for name, price in zip(names, prices, strict=True)]
        elif prices:
            row = [self.pick(["Price", "", "Cost", "Your fee", "Preis"]), *prices]
            rows.insert(self.pick([0, 0, len(rows)]), row)
        return self.table([[self.pick(["", "Plan", "Features"]), *names], *rows])

    def price_list(self) -> str:
        is_metered = self.chance(0.2)
        unit = self.word("meter_units") if is_metered else self.pick(["", "", "", "", "per hour"])
        pool = self.words(*(("meters", 13) if is_metered else ("services", 50)))
        layout, parts = self.list_style(), []
        has_options = not is_metered and self.chance(0.2)
        options = self.word_set("options")
        for _ in range(self.pick([1, 1, 2, 3] if is_metered else [1, 2, 3, 6])):
            group = pool.pop() if has_options else self.word("groups")
            names = (
                options
                if has_options
                else [pool.pop() for _ in range(self.random.randint(1, 4 if is_metered else 8))]
            )
            rows = []
            for name in names:
                amount = self.rate() if is_metered else self.rising(1)[0]
                amount *= 1 if is_metered else self.scale
                whole = f"{group} {name}" if has_options else name
                rows.append((name, self.offer(whole, amount, unit)))
            parts.append(f"<h3>{group}</h3>" * (has_options or self.chance(0.7)) + layout(rows))
        return "".join(parts)

    def matrix(self) -> str:
        is_metered = self.chance(0.4)
        columns = self.word_set("meter_columns" if is_metered else "options")
        rows = [[self.pick(["", "Service", "Item"]), *columns]]
        for name in self.words("meters" if is_metered else "services", self.random.randint(1, 5)):
            amounts = [self.rate() for _ in columns] if is_metered else self.rising(len(columns))
            cells = zip(columns, amounts, strict=True)
            rows.append([name, *(self.offer(f"{name} {c}", amount, "") for c, amount in cells)])
        return self.table(rows)

    def prose(self) -> str:
        is_headed = self.chance(0.5)
        names = self.words("services", 3) if is_headed and self.chance(0.6) else self.tiers()
        template, tag = self.word("unnamed_prose" if is_headed else "prose"), self.pick(["p", "li"])
        parts = [
            f"<h3>{name}</h3>" * is_headed
            + f"<{tag}>{template.format(name=name, price=self.offer(name, amount))}</{tag}>"
            for name, amount in zip(names, self.rising(len(names)), strict=True)
        ]
        return "".join(parts)

    def lone(self) -> str:
        """One price, under a plan's name or only the firm's."""
        amount = self.rising(1)[0]
        if self.chance(0.5):
            style, order = self.card_style(), self.pick(["NPFA", "NTPA", "NP"])
            style.in_markup = False
            return self.card(style, order, self.pick(self.tiers()), "paid", amount)
        price = self.offer(self.firm, amount, self.pick([self.period, "as a one-time payment"]))
        if self.chance(0.5):
            return f"<p>{self.word('prose').format(name=self.firm, price=price)}</p>"
        return f"<p>{self.word('unnamed_prose').format(price=price)}</p>{self.button()}"

    def extras(self) -> str:
        rows = [(name, self.extra(name)) for name in self.words("extras", 3)]
        return self.heading(self.word("extra_headings")) + self.list_style()(rows)

    def questions(self) -> str:
        pairs = (f"<h3>{q}</h3><p>{self.sentence()}</p>" for q in self.words("questions", 3))
        return self.heading(self.pick(["FAQ", "Questions"])) + "".join(pairs)

    def figures(self) -> str:
        scale, suffix = self.pick([(1, ""), (37, ""), (613, ""), (1, "M"), (1, "K+")])
        rows = [
            (name, self.money(amount * scale, suffix))
            for name, amount in zip(self.words("figures", 3), self.rising(3), strict=True)
        ]
        field = "<input type='range'>" * self.chance(0.3)
        return self.heading(self.word("figure_headings")) + field + self.list_style()(rows)

    def rivals(self) -> str:
        rows = [(name, f"{self.money(self.rising(1)[0])}/mo") for name in self.words("rivals", 3)]
        if self.chance(0.3):
            own = self.offer(self.firm, self.rising(1)[0], "/mo", optional=True)
            rows.insert(0, (self.firm, own))
        table = self.table([["", *(n for n, _ in rows)], ["Price", *(p for _, p in rows)]])
        return self.heading(self.word("rival_headings")) + self.pick(
            [table, self.list_style()(rows), self.others_cards(self.words("rivals", 2))]
        )

    def others_cards(self, names: list[str]) -> str:
        """Cards like a firm's own, whose prices are not its offers."""
        own, style = list(self.plans), self.card_style()
        style.in_markup, order = False, self.pick(["NPA", "NPFA", "NP"])
        amounts = zip(names, self.rising(len(names)), strict=True)
        cards = "".join(self.card(style, order, name, "paid", amount) for name, amount in amounts)
        self.plans = own
        return self.box(cards, "plans")

    def testimonial(self) -> str:
        return f"<blockquote><p>{self.sentence()}</p><b>A customer</b></blockquote>"

    def article(self) -> tuple[str, str, str]:
        title = self.word("articles")
        names = self.words(self.pick(["rivals", "services"]), 4)
        rows = [(name, f"{self.money(self.rising(1)[0])} {self.period}") for name in names]
        text = "".join(f"<p>{self.sentence()} {self.word('taglines')}</p>" for _ in range(6))
        if self.chance(0.4):
            heading = self.heading(self.word("headings"))
            body = text * self.chance(0.5) + heading + self.others_cards(self.tiers())
            return f"/blog/{self.pick(['globex-pricing', 'a-review'])}", title, body
        slug = "-".join(title.lower().strip("?").split())
        return (
            f"{self.pick(['/blog', '/guides', ''])}/{slug}",
            title,
            text + self.list_style()(rows),
        )

    def listing(self) -> tuple[str, str, str]:
        note = self.pick(
            ["<button>Add to cart</button>", "<p>In stock</p>", "<p>12 reviews</p>", ""]
        )
        tiles = "".join(
            f"<div><a href='/p/{n}'><img src='p.jpg'></a><h3><a href='/p/{n}'>{name}</a></h3>"
            f"<p class='price'>{self.money(self.rising(1)[0])}</p>{note}</div>"
            for n, name in enumerate(self.words("goods", self.random.randint(2, 7)))
        )
        return (
            self.pick(["/collections/all", "/shop", "/", "/kitchen"]),
            "Shop",
            self.box(tiles, ""),
        )

    def home(self) -> tuple[str, str, str]:
        return self.pick(["/", "/about", "/pricing"]), self.word("slogans"), self.figures()


def invented_shop_pages(count: int) -> Iterator[LabelledPage]:
    """Small shop pages, which teach that a page is a shop's even with few of the usual signs."""
    for seed in range(count):
        writer = Writer(random.Random(seed))
        name, amount = writer.word("goods"), writer.rising(1)[0]
        offer = {"@type": "Offer", "price": str(amount), "priceCurrency": "USD"}
        product = {"@type": "Product", "name": name, "offers": offer}
        product |= {"sku": "K-1042"} if writer.chance(0.4) else {}
        markup = f'<script type="application/ld+json">{json.dumps(product)}</script>'
        has_markup, button = writer.chance(0.5), writer.pick(_BUTTONS)
        price = f"<p class='price'>{writer.money(amount)}</p>"
        if writer.chance(0.3):
            price, has_markup = writer.pick(_NO_PRICES).format(writer.money(amount)), False
        html = (
            f"<title>{name} | {writer.firm}</title>{markup * has_markup}<h1>{name}</h1>"
            + price * (not has_markup or writer.chance(0.8))
            + writer.pick(_NOTES).format(writer.money(amount + 7))
            + f"<button>{button}</button>" * bool(button)
        )
        path = writer.pick(_PATHS).format(name.lower().replace(" ", "-"))
        path = path if "price" in price else "/products/item"
        label = {"url": f"https://shop.example{path}", "prices": [str(amount)], "invented": True}
        yield LabelledPage(label, html.encode())
