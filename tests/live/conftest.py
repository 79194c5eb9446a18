import os

import pytest
from local_server import serve

import polywire


@pytest.fixture(scope="session")
def llama_url():
    if not os.environ.get("POLYWIRE_LOCAL_MODEL"):
        pytest.skip("set POLYWIRE_LOCAL_MODEL=1 to run a real model (a 1 GB download)")
    with serve() as url:
        yield url


@pytest.fixture
def llama(llama_url, face):
    make = polywire.get_async_provider if face.is_async else polywire.get_provider
    return lambda api="chat", **options: make("compatible/smol", api=api, base_url=llama_url, **options)
