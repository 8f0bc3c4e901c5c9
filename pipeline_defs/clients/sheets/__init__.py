"""Reads Google Sheets and xlsx, xls, ods and CSV files as tabs of rows; writes results back."""
