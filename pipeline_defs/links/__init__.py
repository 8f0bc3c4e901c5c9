"""Pasted URLs: LinkedIn's made canonical and classified, and whose the others are. Pure."""
