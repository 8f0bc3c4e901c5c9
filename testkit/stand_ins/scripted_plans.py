"""A pricing page whose script writes its prices, with whatever control a test puts above them."""

BUTTONS = """<button onclick="show('monthly')">Monthly</button>
<button onclick="show('annually')">Yearly <small>(get 2 months free)</small></button>"""
RATES = "{monthly: [10, 30], annually: [8, 24]}"


def plans_page(control=BUTTONS, *, rates=RATES, opening=(10, 30), script="", top=""):
    """`show(key)` writes the rates under that key, and `flip()` those of the other term."""
    cards = "".join(
        f"""<div class="plan"><h3>{name}</h3><p class="price">€<b>{amount}</b>/month</p>
        <ul><li>Unlimited boards</li><li>Email support</li></ul>
        <a href="/join">Get started</a></div>"""
        for name, amount in zip(("Starter", "Business"), opening, strict=True)
    )
    return f"""<!doctype html><html lang="en"><meta charset="utf-8"><title>Pricing</title>
    <body>{top}<main><h1>Pricing</h1><div class="choice">{control}</div>
    <div class="plans">{cards}</div>
    <p>Every plan can be cancelled at any time.</p></main><script>
    let rates = {rates};
    const amounts = () => [...document.querySelectorAll('.price b')];
    let show = key => amounts().forEach((it, n) => it.textContent = rates[key][n]);
    const flip = () => show(amounts()[0].textContent == rates.monthly[0] ? 'annually' : 'monthly');
    {script}</script>"""
