"""Seeded fuzzing of the readers, which docs/faults.md describes."""
