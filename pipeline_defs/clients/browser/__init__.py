"""Shows a page as a visitor sees it, in a real browser that has no network of its own."""
