"""The SQLAlchemy tables, one module for each part of the product. Each has a comment."""
