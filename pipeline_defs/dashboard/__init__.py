"""The dashboard: a FastAPI application with server-rendered pages and a JSON API.

`routes/` has one module for each subject, and `web/` has what they all share.
"""
