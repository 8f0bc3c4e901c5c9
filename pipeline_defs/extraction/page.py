"""A whole page in the page model: all of its lines, hidden ones included, and all of its boxes."""

from bisect import bisect_left

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.lines import Box, Line, all_lines


class Page:
    """Walking a whole page costs several times as much as parsing it."""

    def __init__(self, body: LexborNode) -> None:
        self.root = Box(body, "body", {}, None)
        self.lines = list(all_lines(self.root))
        # Each box comes before those inside it.
        self.boxes = [self.root]
        for box in self.boxes:
            self.boxes += box.children
        for index, line in enumerate(self.lines):
            line.index = index
            for run in line.runs:
                _cover(run.box, range(index, index + 1))
        for box in reversed(self.boxes):
            if box.span and box.parent is not None:
                _cover(box.parent, box.span)
        self.headings = [line for line in self.lines if line.heading_level]

    def lines_in(self, box: Box, limit: int) -> list[Line]:
        return self.lines[box.span.start : min(box.span.stop, box.span.start + limit)]

    def before(self, line: Line, limit: int) -> list[Line]:
        """The lines before this one, nearest first."""
        return self.lines[max(0, line.index - limit) : line.index][::-1]

    def after(self, line: Line, limit: int) -> list[Line]:
        return self.lines[line.index + 1 : line.index + 1 + limit]

    def headings_before(self, line: Line, limit: int) -> list[Line]:
        """Nearest first."""
        place = bisect_left(self.headings, line.index, key=lambda heading: heading.index)
        return self.headings[max(0, place - limit) : place][::-1]


def _cover(box: Box, span: range) -> None:
    known = box.span or span
    box.span = range(min(known.start, span.start), max(known.stop, span.stop))
