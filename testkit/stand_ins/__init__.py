"""Servers on loopback that stand in for websites and services, and the pages that they serve."""
