"""What the dashboard reads. Pages and the API show the same records."""
