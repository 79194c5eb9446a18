"""Proxy and certificate settings work alike in both transports."""

import select
import socket
import socketserver
import ssl
import threading

import pytest
import trustme
from support import CHAT, eventually

import polywire as pw
from polywire.testing import FakeServer, Reply


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A TLS server whose authority is trusted through the environment."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with FakeServer(tls=context) as server:
        yield server


@pytest.fixture
def tunnel():
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            head = self.request.recv(65536).decode()
            proxy.heads.append(head)
            port = int(head.split()[1].rpartition(":")[2])
            with socket.create_connection(("127.0.0.1", port)) as upstream:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {upstream: self.request, self.request: upstream}
                while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[source].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.heads, proxy.daemon_threads = [], True
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        yield proxy
        proxy.shutdown()


def test_a_certificate_is_trusted_only_when_the_environment_says(face, tls, monkeypatch):
    assert face(face.provider(CHAT, "Secure", server=tls).stream("Hi")).text == "Secure"
    own = ssl.create_default_context()
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(pw.ConnectionFailedError, match="SSL_CERT_FILE") as caught:
        face(face.provider(CHAT, server=tls).generate("Hi"))
    assert len(caught.value.attempts) == 1
    assert face(face.provider(CHAT, "Own", server=tls, ssl_context=own).generate("Hi")).text == "Own"


@pytest.mark.parametrize("method", ["generate", "stream"])
def test_a_reply_of_many_tls_records_arrives_whole(face, tls, method):
    text = " ".join(str(number) * 20 for number in range(5000))
    llm = face.provider(CHAT, text, text, server=tls, timeout=5, max_retries=0)
    assert [face(getattr(llm, method)("Hi")).text for _ in range(2)] == [text, text]


@pytest.mark.parametrize("fault", ["stall", "reset"])
def test_a_broken_tls_stream_keeps_its_text_and_frees_its_socket(face, tls, fault):
    llm = face.provider(CHAT, Reply("Partial text", fault=fault), server=tls, timeout=0.5)
    assert face(llm.stream("Hi")).error.partial.text == "Partial text"
    eventually(lambda: tls.open_connections == 0)


def test_https_goes_through_the_proxy_which_never_sees_the_key(face, tls, tunnel, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:p%40ss@127.0.0.1:{tunnel.server_address[1]}")
    assert face(face.provider(CHAT, "Hello", server=tls, proxy=None).stream("Hi")).text == "Hello"
    (head,) = tunnel.heads
    assert head.startswith("CONNECT 127.0.0.1:")
    assert "Basic bWU6cEBzcw==" in head
    assert "test-key" not in head
    assert "proxy-authorization" not in tls.requests[0].headers


def test_http_proxy_and_no_proxy(face, monkeypatch):
    with FakeServer("Proxied") as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert face(face.provider(CHAT, "Direct", proxy=None).generate("Hi")).text == "Proxied"
        assert proxy.requests[0].path == f"{face.server.url}/v1/chat/completions"
        monkeypatch.setenv("NO_PROXY", "example.org,127.0.0.1")
        assert face(face.provider(CHAT, proxy=None).generate("Hi")).text == "Direct"
