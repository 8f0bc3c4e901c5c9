"""Choosing the pages of a site that are worth a daily check."""
