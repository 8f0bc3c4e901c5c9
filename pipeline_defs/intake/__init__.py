"""The first stage: reads spreadsheets, and queues their links and companies for matching.

`raw_rows` stores each source's rows, using `tabs`, `headers`, `layout` and `rows` to interpret
them. `entries` then turns those rows into distinct links and queues them.
"""
