"""The assets, one module per stage. Each body calls one stage function."""
