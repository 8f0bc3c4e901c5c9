"""Pricetrail: from a sheet of LinkedIn links to a daily history of prices."""
