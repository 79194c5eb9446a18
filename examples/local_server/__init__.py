"""Runs llama.cpp's server with a small model. The first use downloads both, about 1 GB."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "polywire"
MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def _once(target, what, script, *arguments):
    done = target.with_name(target.name + ".done")
    if not (done.exists() and target.exists()):
        print(f"Setting up {what} in {target} (once)...", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        command = [os.environ.get("UV", "uv"), "run", "--script", HERE / script, *arguments, target]
        if subprocess.run(command, stdout=sys.stderr).returncode:
            raise RuntimeError(f"Could not set up {what}. Run this again to retry.")
        done.touch()
    return target


def _is_ready(port):
    connection = HTTPConnection("127.0.0.1", port, timeout=2)
    with suppress(OSError, HTTPException):
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        finally:
            connection.close()
    return False


@contextmanager
def serve():
    """Yields the server's base URL, and stops it afterwards."""
    llama = _once(CACHE / "llama-9222", "llama.cpp", "install_llama.py")
    model = _once(CACHE / "smollm2-360m.gguf", MODEL, "make_gguf.py", MODEL)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = (
        f"--alias smol --host 127.0.0.1 --port {port} -c 8192 -np 4 -n 256 --temp 0 "
        "--offline --no-webui --embeddings --pooling mean"
    )
    program = next(llama.glob("**/bin/llama-server*"))
    command = [program, "-m", model, "--chat-template-file", HERE / "tools.jinja", *options.split()]
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            give_up = time.monotonic() + 120
            while not _is_ready(port):
                if process.poll() is not None or time.monotonic() > give_up:
                    log.seek(0)
                    words = log.read()[-2000:].decode(errors="replace")
                    raise RuntimeError(f"llama-server did not start:\n{words}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()
