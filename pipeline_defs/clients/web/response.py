"""What a site answered."""

from dataclasses import dataclass, field
from http import HTTPStatus

from multidict import CIMultiDictProxy


@dataclass(frozen=True)
class Response:
    url: str  # After redirects.
    status: int
    headers: CIMultiDictProxy[str] = field(repr=False)
    body: bytes = field(repr=False)  # With its Content-Encoding undone.
    packed_body: bytes | None = field(default=None, repr=False)  # As it came, if compressed.
    has_moved: bool = False  # Redirects led here, and all of them were permanent.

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
