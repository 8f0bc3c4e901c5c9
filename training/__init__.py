"""Trains the price reader from labelled pages. Run it as `python -m training`."""
