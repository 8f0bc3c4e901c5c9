"""Runs every benchmark, or the named ones, each in a process of its own."""

import subprocess
import sys

# docs/contributing/benchmarks.md says what each one measures.
BENCHMARKS = (
    "accuracy",
    "read_pages",
    "plans_scaling",
    "grounding",
    "recipes",
    "model_calls",
    "ingest",
    "sitemaps",
    "pipeline",
    "scale",
    "sizing",
    "reporting",
    "dashboard",
    "unattended",
    "faults",
    "fuzz",
)


def main(names: list[str]) -> int:
    if unknown := set(names) - set(BENCHMARKS):
        print(f"No benchmark is called {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
        return 2
    missed = []
    for name in names or BENCHMARKS:
        print(f"\n== {name}", flush=True)
        if subprocess.call([sys.executable, "-m", f"benchmarks.{name}"]):
            missed.append(name)
    print(f"\nFailed or missed a target: {', '.join(missed) or 'none'}.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
