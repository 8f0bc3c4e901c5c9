"""Exports of the stored data as CSV, JSON lines or Excel workbooks."""
