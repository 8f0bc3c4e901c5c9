"""Reads the products in a page's structured data: JSON-LD, microdata, meta tags, script state."""
