"""The fault trial, which docs/contributing/benchmarks.md describes."""
