"""A sample workbook and the invented sites that it names."""
