"""Reading sitemap files. Pure: bytes in, URLs out."""
