"""Feeds mutated inputs to the readers, under a cap on time and memory. Exits 1 on a find."""

import argparse
import os
import sys
from pathlib import Path

from benchmarks.fuzz.runner import Fuzzing, fuzz
from benchmarks.fuzz.targets import TARGETS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fuzz", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--share", type=float, default=1, help="of the usual number of cases")
    parser.add_argument("--only", choices=TARGETS, action="append", help="may be repeated")
    parser.add_argument("--no-corpus", action="store_true", help="even if it is present")
    parser.add_argument("--finds", type=Path, help="a folder to keep the failing inputs in")
    options = parser.parse_args()
    folder = os.environ.get("PRICETRAIL_CORPUS")
    corpus = Path(folder) if folder and not options.no_corpus else None

    print(f"{'Reader':14}{'inputs':>7}{'cases':>8}{'CPU s':>8}{'slowest':>9}{'finds':>7}")
    total = 0
    for name in options.only or TARGETS:
        target = TARGETS[name]
        fuzzing = Fuzzing(target, target.seeds(corpus), options.seed)
        if not fuzzing.inputs:
            print(f"{name:14}skipped: it needs the corpus")
            continue
        report = fuzz(fuzzing, round(target.cases * options.share))
        found = sum(map(len, report.finds.values()))
        total += found
        print(
            f"{name:14}{len(fuzzing.inputs):7}{report.cases:8}{report.cpu_secs:8.1f}"
            f"{report.slowest_secs:9.2f}{found:7}",
            flush=True,
        )
        for fault, numbers in report.finds.items():
            print(f"    {fault}: {len(numbers)}, such as cases {numbers[:10]}", flush=True)
            for number in numbers if options.finds else ():
                options.finds.mkdir(parents=True, exist_ok=True)
                path = options.finds / f"{name}-{options.seed}-{number}"
                path.write_bytes(fuzzing.case(number)[0])
    print(f"{total} finds. The target is none.")
    sys.exit(total > 0)


if __name__ == "__main__":
    main()
