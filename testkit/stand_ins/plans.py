"""Pricing pages that are made of plan cards."""

from testkit.stand_ins.sites import html_page


def card(name, price, *features):
    bullets = "".join(f"<li>{line}</li>" for line in features or ("Email support", "Daily backups"))
    return (
        f'<div class="plan"><h3>{name}</h3><p class="price">{price}</p><ul>{bullets}</ul>'
        '<a class="button" href="/signup">Get started</a></div>'
    )


def pricing_page(*cards, below=""):
    return html_page("Pricing", f'<div class="plans">{"".join(cards)}</div>{below}')
