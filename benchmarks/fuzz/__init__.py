"""Seeded fuzzing of the readers, which docs/contributing/benchmarks.md describes."""
