"""HTML in, offers out. Pure functions: no network, database or clock."""
