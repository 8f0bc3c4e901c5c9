"""Reads pages with Gemini, and reuses its answers and the recipes learned from them."""
