"""Briefs: short summaries, with citations, of each company's recent news."""
