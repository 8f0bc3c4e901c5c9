"""The Postgres job queue that all stages share, its worker, and the rate limits across runs."""
