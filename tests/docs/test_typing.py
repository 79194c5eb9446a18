import subprocess
import sys
from pathlib import Path


def test_a_users_program_gets_exact_types(tmp_path):
    command = [sys.executable, "-m", "mypy", "--strict", Path(__file__).with_name("typed_program.py")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
