"""What the web client remembers of each site."""
