"""Ten times the page must cost about ten times as much, whatever the page is made of."""

import gc
import sys
import time

from testkit.awkward_pages import SHAPES, read_every_way

_SIZE = 150
_MAX_RATIO = 12


def _cpu_secs(html: str) -> float:
    gc.collect()
    started = time.process_time()
    read_every_way(html)
    return time.process_time() - started


def main() -> int:
    read_every_way(SHAPES["cards"](3))
    worst = 0.0
    for name, shape in SHAPES.items():
        small, large = _cpu_secs(shape(_SIZE)), _cpu_secs(shape(10 * _SIZE))
        worst = max(worst, large / small)
        print(f"{name:20} {small * 1000:6.0f} ms, tenfold {large * 1000:6.0f} ms")
    print(f"worst ratio: {worst:.1f} (target: about 10, at most {_MAX_RATIO})")
    return int(worst > _MAX_RATIO)


if __name__ == "__main__":
    sys.exit(main())
