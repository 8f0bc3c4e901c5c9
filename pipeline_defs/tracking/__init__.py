"""From a tracked page to its price history."""
