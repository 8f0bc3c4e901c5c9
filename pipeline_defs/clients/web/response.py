"""What a site answered."""

from dataclasses import dataclass, field
from http import HTTPStatus

from multidict import CIMultiDictProxy
from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding, read_bom


@dataclass(frozen=True)
class Response:
    url: str  # After redirects.
    status: int
    headers: CIMultiDictProxy[str] = field(repr=False)
    body: bytes = field(repr=False)  # With its Content-Encoding undone.

    @property
    def not_modified(self) -> bool:
        return self.status == HTTPStatus.NOT_MODIFIED

    @property
    def content_type(self) -> str | None:
        return self._header("Content-Type")

    @property
    def etag(self) -> str | None:
        return self._header("ETag")

    @property
    def last_modified(self) -> str | None:
        return self._header("Last-Modified")

    def text(self) -> str:
        """The body in its declared charset; with none that is real, UTF-8 or else cp1252."""
        charset = (
            read_bom(self.body)[0]
            or http_content_type_encoding(self.content_type)
            or html_body_declared_encoding(self.body)
        )
        try:
            text = self.body.decode(charset or _guess_charset(self.body), errors="replace")
        except (LookupError, ValueError):  # A codec that is no charset, such as `hex`.
            text = self.body.decode(_guess_charset(self.body), errors="replace")
        return text.removeprefix("\ufeff").replace("\0", "")

    def cookies(self) -> dict[str, str]:
        """Each cookie that the reply sets, as `name=value` under its name."""
        pairs = (line.partition(";")[0].strip() for line in self.headers.getall("Set-Cookie", []))
        return {
            pair.partition("=")[0]: pair for pair in pairs if pair.isascii() and pair.isprintable()
        }

    def _header(self, name: str) -> str | None:
        """A header that is safe to store and to send back."""
        value = self.headers.get(name, "")
        return value if 0 < len(value) <= 512 and value.isascii() and value.isprintable() else None


def _guess_charset(body: bytes) -> str:
    try:
        body.decode()
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"
