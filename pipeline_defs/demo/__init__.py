"""The data for `--demo`: a sample spreadsheet, and the invented sites that it names."""
