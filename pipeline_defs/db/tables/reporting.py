"""Alerts and briefs."""
