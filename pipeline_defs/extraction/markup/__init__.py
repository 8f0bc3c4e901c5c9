"""What a page tells machines about its products: JSON-LD, microdata, meta tags, script state."""
