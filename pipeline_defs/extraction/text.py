"""Makes a page's text fit to be stored."""

_EXCERPT_LENGTH = 160


def excerpt(text: str, start: int = 0, end: int = 0) -> str:
    """A short single-line quotation around `text[start:end]`."""
    begin = max(0, start - max(0, _EXCERPT_LENGTH - (end - start)) // 2)
    return tidy(text[begin : begin + _EXCERPT_LENGTH])


def tidy(text: str) -> str:
    """Collapse white space, and drop the NULs and lone surrogates that Postgres refuses."""
    return " ".join(text.replace("\x00", "").encode(errors="ignore").decode().split())
