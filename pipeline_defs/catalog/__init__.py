"""From a website to the pages worth checking."""
