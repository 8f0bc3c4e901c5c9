"""The analysts' pages and the JSON API."""
