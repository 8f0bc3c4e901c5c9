"""Dagster's assets, one module a group, and their checks. Each body calls one stage function."""
