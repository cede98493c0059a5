"""The Python package's middleware, on real frameworks and servers."""
import contextlib
import http.client
import json
import os
import signal
import socket
import textwrap
from pathlib import Path

import pytest

from harness import ROOT, opscope, record, recording, run, wait_until
from profiles import Profile
from python_package import (CASES, FOR_CHECKPOINTS, WEB_PYTHON, assert_checkpoints, environment,
                            route_shares)

GUNICORN = ["gunicorn", "--no-control-socket", "--threads=2", "--keep-alive=60",
            "--bind=unix:socket"]
UVICORN = ["uvicorn", "--no-access-log", "--loop=uvloop", "--timeout-keep-alive=60", "--uds=socket"]
ANGLES = "GET /items/<int:number>", "POST /shop/<name>"
BRACES = "GET /items/{number}", "POST /shop/{name}"


class Client(http.client.HTTPConnection):
    """Keeps its connection, along which an op must not pass to the next request."""

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(60)
        self.sock.connect(self.path)

    def is_answered(self):
        with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
            return self.connect() or True
        return self.close()

    def ask(self, method, path, body=None):
        self.request(method, path, body)
        response = self.getresponse()
        return response.status, response.read()

    def ask_twice_at_once(self, path):
        request = f"GET {path} HTTP/1.1\r\nHost: localhost\r\n"
        self.sock.sendall(f"{request}\r\n{request}Connection: close\r\n\r\n".encode())
        with self.sock.makefile("rb") as answers, contextlib.closing(self):
            return answers.read().count(b"200 OK")


@contextlib.contextmanager
def served(folder, *server):
    """Yields a client, and a list that gets the server's output once it has been stopped."""
    env = environment()
    env["PYTHONPATH"] += f":{CASES}"
    printed = []
    with recording(*FOR_CHECKPOINTS, "-o", "p.pb.gz", "--", WEB_PYTHON, "-m", *server, env=env,
                   cwd=folder) as loader, contextlib.closing(Client("localhost")) as client:
        pid = int(Path(f"/proc/{loader.pid}/task/{loader.pid}/children").read_text().split()[0])
        client.path = str(folder / "socket")
        try:
            wait_until(client.is_answered, timeout=120)
            yield client, printed
        finally:
            client.close()
            os.kill(pid, signal.SIGTERM)
            printed += loader.communicate(timeout=60)


@pytest.mark.parametrize("server, app, names, mounted", [
    (GUNICORN, "flask_app:app", ANGLES, None),
    (GUNICORN, "django_app:wsgi", ANGLES, None),
    (UVICORN, "django_app:asgi", ANGLES, None),
    (UVICORN, "fastapi_app:app", BRACES, "GET /mounted/{number}")])
def test_each_request_is_a_timed_op_named_after_its_route(tmp_path, server, app, names, mounted):
    source = (CASES / f"{app.split(':')[0]}.py").read_bytes()
    with served(tmp_path, *server, app) as (client, printed):
        if server is UVICORN:
            assert client.ask_twice_at_once("/stream") == 2
        for number in 1, 2, 3:
            assert client.ask("GET", f"/items/{number}?q=1") == (200, b"%d" % number)
            assert client.ask("POST", f"/shop/caf%C3%A9{number}", b"x" * 200_000) == \
                (200, b"x" * 200_000)
            assert client.ask("GET", "/stream") == (200, b"ab")
        assert client.ask("GET", "/file") == (200, source)
        assert client.ask("GET", "/nowhere/1")[0] == client.ask("PURGE", "/nowhere/2")[0] == 404
        assert client.ask("GET", "/mounted/5")[0] == (200 if mounted else 404)
        assert client.ask("GET", "/fail")[0] == 500
    assert_checkpoints(Profile(tmp_path / "p.pb.gz"), printed[0])
    report = json.loads(opscope("report", "--json", tmp_path / "p.pb.gz").stdout)
    latency = {each["name"]: each for each in report["latency"]}
    assert {name: each["count"] for name, each in latency.items()} == {
        **dict.fromkeys(names, 3), "GET /stream": 5 if server is UVICORN else 3,
        "GET /file": 1, "GET /fail": 1, "[other] [no route]": 1,
        **({mounted: 1, "GET [no route]": 1} if mounted else {"GET [no route]": 2})}
    assert {each["tag"] for each in latency[names[0]]["slowest"]} == {1, 2, 3}
    assert latency["GET /stream"]["p50_ns"] >= 2 * 12_000_000 * 0.99  # it covers the body's work


def test_it_can_be_wrapped_around_a_whole_application_and_leaves_websockets_alone():
    script = textwrap.dedent("""
        import asyncio, opscope
        from starlette.applications import Starlette
        from starlette.routing import Mount

        async def files(scope, receive, send):
            print(opscope._native.save().names())

        app = opscope.ASGIMiddleware(Starlette(routes=[Mount("/static", files)]))
        for kind in "http", "websocket":
            scope = {"type": kind, "method": "GET", "path": "/static/a/b.css", "headers": []}
            asyncio.run(app(scope, None, None))
    """)
    assert run(WEB_PYTHON, "-c", script, env=environment()).stdout.splitlines() == \
        ["[('GET /static/{path}',)]", "[]"]


def test_a_plain_dependency_leaves_no_op_on_anyios_threads():
    script = textwrap.dedent("""
        import anyio.to_thread, asyncio, contextlib, opscope
        from fastapi.concurrency import contextmanager_in_threadpool

        @contextlib.contextmanager
        def session():
            with opscope.op("session"):
                yield

        async def main():
            async with contextmanager_in_threadpool(session()):
                print(await anyio.to_thread.run_sync(opscope._native.has_ops))

        asyncio.run(main())
    """)
    assert run(WEB_PYTHON, "-c", script, env=environment()).stdout == "False\n"


@pytest.mark.alone
def test_the_examples_routes_are_within_2_points_of_their_cpu_time():
    profile = record("-F", 4000, "--", WEB_PYTHON, ROOT / "examples/python/shop.py",
                     env=environment())
    shares = route_shares(profile)
    assert len(shares) == 5
    for route, (sampled, measured) in shares.items():
        assert abs(sampled - measured) <= 2, shares
