"""Keeps Pricetrail running: scheduler status, health, incidents, metrics and backups."""
