"""Chooses the pages of a site that are worth a daily check.

`groups` sorts the pages by URL, `choice` and `pricing` select among them, and `items` stores the
result. `stage` runs these steps, and fetches the sample pages that the selection asks for.
"""
