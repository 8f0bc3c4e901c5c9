"""From a link to its company, and from the company to its website."""
