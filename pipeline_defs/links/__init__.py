"""Parses URLs: finds them in pasted text, and recognises LinkedIn links and company websites."""
