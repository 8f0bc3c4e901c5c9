import subprocess
import sys

# In a process of its own, since the runner forks.
BROKEN_READERS = """
import os, re, signal
from benchmarks.fuzz.runner import Caps, Fuzzing, fuzz
from benchmarks.fuzz.targets import Target

for read in (
    lambda *_: 1 / 0,
    lambda *_: re.match("(a+)+b", "a" * 99),
    lambda *_: bytearray(2**30),
    lambda *_: os.kill(os.getpid(), signal.SIGKILL),
):
    caps = Caps(cpu_secs=0.1, cpu_secs_per_mb=0, memory_mb=64)
    [(fault, cases)] = fuzz(Fuzzing(Target(read, list, 0), [b"a"], 1, caps), 2).finds.items()
    print(fault.partition(" at ")[0], cases)
"""


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_a_short_fuzzing_finds_nothing():
    fuzzing = python("-m", "benchmarks.fuzz", "--share", "0.012", "--no-corpus")
    assert fuzzing.returncode == 0, fuzzing.stdout + fuzzing.stderr
    assert fuzzing.stdout.endswith("0 finds. The target is none.\n")


def test_an_error_a_hang_excess_memory_and_a_crash_are_all_finds():
    raised, hung, overran, crashed = python("-c", BROKEN_READERS).stdout.splitlines()
    assert raised == "ZeroDivisionError [0, 1]"
    assert hung == "passed the cap on time [0, 1]"
    assert overran == "MemoryError [0, 1]" or sys.platform != "linux"
    assert crashed == "ended the process with -9 [0, 1]"
