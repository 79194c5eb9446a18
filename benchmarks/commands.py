"""Times the import and the command line, at a usual size and at ten times that.

Usage: python benchmarks/commands.py
Figures are the CPU of the whole process, the interpreter's start included.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from wide import fixed, serving

from polywire.testing import Reply

RUNS = 9
POLYWIRE = str(Path(sys.executable).with_name("polywire"))


def cpu_ms(command, piped=b"", url=""):
    env = {"POLYWIRE_MODEL": "anthropic/m", "ANTHROPIC_API_KEY": "k", "ANTHROPIC_BASE_URL": url}
    samples = []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as folder, Path(folder, "input").open("w+b") as file:
            file.write(piped)
            file.seek(0)
            process = subprocess.Popen(command, stdin=file, stdout=subprocess.DEVNULL, cwd=folder, env=env)
            _, status, used = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        samples.append((used.ru_utime + used.ru_stime) * 1e3)
    return statistics.median(samples)


def answered(reply, arguments, piped=b""):
    with serving(fixed(reply, stream=arguments[0] != "map")) as url:
        return cpu_ms([POLYWIRE, *arguments], piped, url)


SCALED = {
    "An answer of 2,000 events": lambda scale: answered(Reply("word " * 2000 * scale, piece_size=5), ["Go."]),
    "150 KB piped in": lambda scale: answered(Reply("Done."), ["Go."], b"A line of text\n" * 10_000 * scale),
    "`polywire map`, 200 lines": lambda scale: answered(
        Reply("Done."), ["map", "input", "-o", "output"], b"A prompt.\n" * 200 * scale
    ),
}


def main():
    print("| Command | ms | 10x ms |\n|---|--:|--:|")
    for code in ("pass", "import polywire", "from polywire import get_provider"):
        print(f"| `python -c '{code}'` | {cpu_ms([sys.executable, '-c', code]):.0f} | |")
    print(f"| `polywire --help` | {cpu_ms([POLYWIRE, '--help']):.0f} | |")
    for label, measure in SCALED.items():
        print(f"| {label} | {measure(1):,.0f} | {measure(10):,.0f} |", flush=True)


if __name__ == "__main__":
    main()
