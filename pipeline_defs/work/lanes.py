"""Decides which of a drain's leased items start next."""

from collections import Counter, deque
from collections.abc import Iterable

from pipeline_defs.work.handler import Item

# Items of one site in flight at once. More would only queue up behind the site's pace, in places
# that other sites could use.
LANE_WIDTH = 4


class Lanes:
    """Lanes take turns, so that a slow or huge site starves no other. Suspects run alone."""

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._waiting: dict[str | None, deque[Item]] = {}
        self._suspects: deque[Item] = deque()
        self._running: Counter[str | None] = Counter()
        self._suspect_is_running = False

    @property
    def is_empty(self) -> bool:
        return not (self._waiting or self._suspects or self._running)

    @property
    def has_room(self) -> bool:
        """Whether more could start, once all that can start has."""
        held_up = self._suspects or self._suspect_is_running
        return not held_up and self._running.total() < self._concurrency

    def busy(self) -> list[str]:
        """The lanes that already have items waiting."""
        return [lane for lane in self._waiting if lane is not None]

    def add(self, items: Iterable[Item]) -> None:
        for item in items:
            if item.suspect:
                self._suspects.append(item)
            else:
                self._waiting.setdefault(item.lane, deque()).append(item)

    def take(self) -> list[Item]:
        """The items to start now. Each must be handed to `leave` when it has ended."""
        if self._suspects and not self._running:
            self._suspect_is_running = True
            self._running[self._suspects[0].lane] += 1
            return [self._suspects.popleft()]
        taken: list[Item] = []
        turns = deque(self._waiting)
        while turns and self.has_room:
            lane = turns.popleft()
            if lane is None or self._running[lane] < LANE_WIDTH:
                rest = self._waiting.pop(lane)
                taken.append(rest.popleft())
                self._running[lane] += 1
                if rest:
                    self._waiting[lane] = rest
                    turns.append(lane)
        return taken

    def leave(self, item: Item) -> None:
        self._suspect_is_running = False
        self._running[item.lane] -= 1
        if not self._running[item.lane]:
            del self._running[item.lane]
