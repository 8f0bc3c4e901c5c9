"""Pricing pages in prose, and the stand-in model's right answer to them."""

import re

SENTENCE = re.compile(r"Guests who take (\w+) will owe us €([\d.]+)")


def prose(banner="", wrapper="div", **rooms):
    lines = "".join(
        f"<p>Guests who take {n} will owe us €{a} for it.</p>" for n, a in rooms.items()
    )
    return f"<header>{banner}</header><main><h1>Staying here</h1><{wrapper}>{lines}</main>"


def claim(name, amount, evidence):
    return {"name": name, "amount": amount, "currency": "EUR", "evidence": evidence}


def honest(call):
    return {"offers": [claim(m[1], m[2], m[0]) for m in SENTENCE.finditer(call.text)]}
