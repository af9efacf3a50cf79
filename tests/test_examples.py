import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_the_digit_classifier_reaches_97_percent():
    command = [sys.executable, "-m", "graphlift", "run", EXAMPLES / "digits.py", "--steps=400"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert float(printed.rpartition("held-out accuracy:")[2]) >= 0.97
