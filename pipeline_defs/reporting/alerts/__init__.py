"""Notifications of price changes, failing pages and incidents.

`events` matches what happened against the user's `rules`. `outbox` groups the events into
`messages` and queues them, and `sending` delivers them.
"""
