import subprocess
import sys

from support import KEY, ROOT


def test_partitions_come_back_in_order(server, monkeypatch):
    server.add(lambda request: request.body["input"][0]["content"].split()[2])
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    command = [sys.executable, ROOT / "examples/dask_map.py", "openai/m"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split() == [str(n) for n in range(100)], done.stderr
    assert len(server.requests) == 100
