"""Dagster's assets and their checks, one module for each asset group."""
