# /// script
# requires-python = ">=3.11"
# dependencies = ["polywire"]
#
# [tool.uv.sources]
# polywire = { path = "..", editable = true }
# ///
"""Ask a real model, with no key. Usage: uv run examples/local_model.py "A question?" """

import sys

from local_server import serve

from polywire import get_provider

prompt = " ".join(sys.argv[1:]) or "What is the capital of France?"

with serve() as url, get_provider("compatible/smol", base_url=url, proxy="") as llm:
    with llm.stream(prompt) as stream:
        for text in stream.text:
            print(text, end="", flush=True)
    print()
    if stream.result.stop_reason != "end":
        sys.exit(f"[the answer stopped early: {stream.result.stop_reason}]")
