import json
import re
import socket
import threading
from contextlib import closing
from http.client import HTTPConnection

import pytest
import uvicorn
from support import eventually
from web_relay import create_app

from polywire.testing import Reply


@pytest.fixture
def ask(server, quick_backoff):
    app = create_app(server.async_provider(recover="restart", max_retries=1))
    web = uvicorn.Server(uvicorn.Config(app, log_level="error", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=web.run, args=[[listener]])
        thread.start()
        with closing(HTTPConnection(*listener.getsockname())) as client:

            def ask(*steps):
                server.add(*steps)
                client.request("POST", "/ask", '{"question": "Hi"}', {"content-type": "application/json"})
                return client.getresponse()

            ask.hang_up = client.close
            yield ask
        web.should_exit = True
        thread.join()


def events(response):
    frames = re.findall(r"event: (\w+)\ndata: (.*)", response.read().decode())
    return [(name, *json.loads(data).values()) for name, data in frames]


def test_a_loop_is_relayed_with_its_restart(ask):
    response = ask(Reply.call("get_weather", city="Oslo"), Reply("Rain", fault="cut"), "Sunny")
    assert events(response) == [
        ("tool", "get_weather"),
        ("text", "Rain"),
        ("restart", "Rain"),
        ("text", "Sunny"),
        ("done", "end"),
    ]


def test_the_client_is_told_of_an_interruption(ask):
    assert events(ask(*[Reply("Rain", fault="cut")] * 2))[-1] == ("interrupted", True)


def test_upstream_closes_when_the_client_leaves(ask, server):
    assert ask(Reply("Rain", fault="pings")).readline() == b"event: text\n"
    assert server.open_connections == 1
    ask.hang_up()
    eventually(lambda: server.open_connections == 0)
