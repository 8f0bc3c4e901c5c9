"""The server-rendered pages, and the forms on them."""
