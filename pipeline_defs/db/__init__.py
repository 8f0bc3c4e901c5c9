"""Postgres: the tables, their migrations and the private server."""
