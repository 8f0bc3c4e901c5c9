"""Renders pages as a visitor sees them, in a browser whose requests go through the web client."""
