"""Matches sheet entries to companies, and finds and reads each company's website.

Its three stages are `resolution`, `deep_scan` and `domain_scan`. `controls` and `review` are the
user's actions. All of them change companies through `registry`.
"""
