"""The HTTP client for websites, with its address guard, robots.txt rules and throttling."""
