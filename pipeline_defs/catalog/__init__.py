"""Goes from a website to the pages that are checked every day.

1. `discovery` lists the site's pages, from its sitemaps and its own links, in the `pages` table.
2. `curation` chooses which of them become tracked items. It classifies a page by its URL (`urls`)
   and, where that is not enough, by its content (`page_types`).

`controls` lets a user override the choice.
"""
