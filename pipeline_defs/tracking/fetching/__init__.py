"""Gets a tracked page for its check: conditional requests, redirects, rendering and outages."""
