"""How a Dagster run ends other than by success: retries, early stops, and a process that dies."""
