"""The `pricetrail` command. main.py lists the commands, and the other modules define them.

Each command imports what it needs inside its function. Importing everything takes seconds, most of
it in Dagster, and `--help`, `inspect` and the refusal of a wrong argument should not wait for that.
"""
