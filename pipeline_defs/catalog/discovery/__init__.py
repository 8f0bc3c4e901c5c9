"""Lists a site's pages, from its sitemaps and by crawling its navigation.

One daily pass over a site is called a read. `stages` runs it, and `reads` stores its progress.
"""
