"""What the tests and the benchmarks share: stand-in servers, invented pages and real programs."""
