"""Health, metrics, incidents, retention and backups."""
