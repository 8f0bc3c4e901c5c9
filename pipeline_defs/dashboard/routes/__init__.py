"""The dashboard's subjects. Each module has one subject's records, queries, API routes and pages.

A page calls the API's functions, so the two always show the same data.
"""
