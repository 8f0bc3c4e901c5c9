"""Reads pricing pages: plan cards, plan tables and price lists."""
