"""Reads the prices on a page: HTML in, offers out. Start at `reader.read_page`.

Everything here is a pure function, with no network, database or clock. `product` reads a shop's
page, with the help of `markup`. `pricing` reads plans and price lists. `assisted` prepares and
checks Gemini's reading. The modules beside them parse HTML, text and money for all three.
"""
