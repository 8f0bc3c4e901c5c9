"""Supports reading a page with Gemini, which is called from `tracking`.

`outline` writes the page for the prompt, and `grounding` checks the answer against the page. A
`fingerprint` and a `recipe` let later versions of the page be read without asking again.
"""
