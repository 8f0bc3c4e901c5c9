"""The report of what changed in a period, as an HTML file and as a weekly message."""
