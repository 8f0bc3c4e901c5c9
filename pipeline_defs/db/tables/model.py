"""Calls to the model, and the limits on them."""
