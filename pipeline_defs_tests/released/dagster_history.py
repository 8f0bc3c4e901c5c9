"""Dagster's schema as the first release's `pricetrail up` left it after Pause was pressed.

`dagster.sql.gz` is its `pg_dump --inserts`, cut down to one run and the stopped schedule.
"""

import gzip
from pathlib import Path

import psycopg

RUN_ID = "6bcdd99c-b8be-4b34-b6da-8f30a65a3437"


def load_dagster_history(database_url):
    with psycopg.connect(database_url) as conn:
        conn.execute(gzip.decompress(Path(__file__).with_name("dagster.sql.gz").read_bytes()))
