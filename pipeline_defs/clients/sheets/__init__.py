"""Spreadsheets as tabs of rows: Google Sheets, and xlsx, CSV and TSV files."""
