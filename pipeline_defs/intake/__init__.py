"""From spreadsheets to classified links."""
