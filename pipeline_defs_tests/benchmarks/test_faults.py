import subprocess
import sys


def test_the_short_trial_loses_doubles_and_invents_nothing():
    command = [sys.executable, "-m", "benchmarks.faults", "--short"]
    trial = subprocess.run(command, capture_output=True, text=True)
    assert trial.returncode == 0, trial.stdout + trial.stderr
    assert "\nPassed." in trial.stdout
