"""The queue that all stages share, its drain loop, and the limits that span runs."""
