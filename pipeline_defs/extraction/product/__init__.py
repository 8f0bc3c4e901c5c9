"""Reads a shop's page for one product. Start at `reader.read_product_page`.

The buy box is the text around the product's name, where a shopper sees its price. `heading` finds
the name, `scan` the amounts near it, `roles` what each amount is, and `ranking` the price among
them. `reconcile` then compares that price with the markup's (`claims`).
"""
