"""Checks tracked pages, and keeps their price history. Start at `price_check`."""
