"""The fault trial, which docs/faults.md describes."""
