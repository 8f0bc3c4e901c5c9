"""Reads plans and price lists with trained models. Start at `reader.read_plans`.

`candidates` finds every amount, and `prices` its terms. `scoring` decides which are prices and what
names them, from `features` of the `layout`. `assembly` turns those into offers.
"""
