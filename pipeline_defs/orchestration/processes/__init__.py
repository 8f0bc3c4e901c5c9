"""How the commands run Dagster: in-process for `run`, and as services for `up` and `serve`."""
