"""Each shipped recipe on the system's server, against that server's own account of the time."""
import collections
import json
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness import opscope, run, started, wait_until
from probed import NO_BUDGET, read_probed
from servers import (POSTGRES, connect, mariadb_server, nginx_server, postgres_server, recorded,
                     redis_server)

# Those of Debian 12 and 13.
VERSIONS = {"redis": {"7.0.15", "8.0.2"}, "nginx": {"1.22.1", "1.26.3"}}


def with_recipe(folder, server, name, *options):
    return recorded(folder / "out.pb.gz", "-p", server.pid, "--recipe", name, *NO_BUDGET, *options)


def result(folder):
    return read_probed(folder / "out.pb.gz", "")


def assert_times_agree(profile, seconds_by_op, slack=0.0005):
    """By the median, since a busy machine can stall a server between its clock and a probe."""
    for op, seconds in seconds_by_op.items():
        ordered = sorted(seconds)
        low, high = ordered[len(ordered) // 4], ordered[len(ordered) * 3 // 4]
        assert profile.counts[op] == len(seconds), op
        assert 0.9 * low - slack <= profile.latency[op]["p50_ns"] / 1e9 <= 1.1 * high + slack, op


def doctor(server):
    return opscope("doctor", "-p", server.pid).stdout


def require_version(server, *command):
    """Other distributions than Debian have versions that the recipes are not meant for."""
    answer = run(*command)
    version = re.search(r"\d+\.\d+\.\d+", answer.stdout + answer.stderr)[0]
    if version not in VERSIONS[server]:
        pytest.skip(f"{server} {version} is not a version that Debian 12 or 13 has")


@pytest.mark.parametrize("recipe, server", [("redis", "redis"), ("redis-latency", "redis"),
                                            ("nginx", "nginx")])
def test_a_recipe_has_sections_for_just_the_versions_that_are_tested(recipe, server):
    text = opscope("recipes", recipe).stdout
    assert set(re.findall(r"^strings = \D*(\d+\.\d+\.\d+)", text, re.M)) == VERSIONS[server]


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as (server, client):
        yield server, client


def psql(client, statement):
    return run(POSTGRES / "psql", "-XAtc", statement, *client).stdout


@pytest.mark.parametrize("protocol", ["simple", "prepared"])
def test_postgresql_times_statements_as_pg_stat_statements_does(postgres, tmp_path, protocol):
    server, client = postgres
    scripts = {"SELECT pg_sleep(0.01);": "SELECT pg_sleep(?);",
               "SELECT max(md5('secret' || g)) FROM generate_series(1, 5000) g;":
                   "SELECT max(md5(? || g)) FROM generate_series(?, ?) g;"}
    connected, go = tmp_path / "connected", tmp_path / "go"
    script = tmp_path / "script.sql"
    script.write_text("\n".join(
        [f"\\shell touch {connected}; until [ -e {go} ]; do sleep 0.01; done", *scripts, ""]))
    psql(client, "SELECT pg_stat_statements_reset()")
    with started(POSTGRES / "pgbench", "-n", "-t", 30, "-M", protocol, "-f", script,
                 *client) as bench:
        try:
            wait_until(connected.exists)
            with with_recipe(tmp_path, server, "postgresql"):
                go.touch()
                assert bench.wait() == 0
        finally:
            go.touch()
    profile = result(tmp_path)
    for op in scripts.values():
        calls, mean, longest = map(float, psql(
            client, "SELECT calls, mean_exec_time, max_exec_time FROM pg_stat_statements WHERE "
            f"query LIKE '{op[:14]}%'").split("|"))
        ours = profile.latency[op]
        assert ours["count"] == calls == 30
        assert 0.97 * mean <= ours["mean_ns"] / 1e6 <= 1.25 * mean + 1
        assert ours["max_ns"] / 1e6 >= 0.97 * longest
    assert {sum(s.op in frame for frame in s.frames)
            for s in profile.samples if s.op in scripts.values()} == {1}
    assert not any("secret" in text for text in profile.strings)


def test_slow_finds_that_postgresqls_slow_statements_slept(postgres, tmp_path):
    server, client = postgres
    statement = "SELECT pg_sleep({}), count(*) FROM generate_series(1, 5000);"
    with started(POSTGRES / "psql", "-XAtq", *client, stderr=subprocess.DEVNULL) as session:
        print("SELECT 1;", file=session.stdin, flush=True)
        assert session.stdout.readline() == "1\n"
        with with_recipe(tmp_path, server, "postgresql", "--wall"):
            failing = "SELECT 1 / g FROM generate_series(0, 1) g;"
            session.communicate("\n".join([failing] + [statement.format(0.15 * (i % 25 == 0))
                                                       for i in range(200)]))
    op = "SELECT pg_sleep(?), count(*) FROM generate_series(?, ?);"
    profile = result(tmp_path)
    assert profile.counts == {op: 200}
    assert list(profile.never_ended.values()) == [1]
    text = opscope("slow", tmp_path / "out.pb.gz", "--op", op, "--slower-than", "140ms").stdout
    assert re.search(r"cause\n.*: waiting for \[timer\]", text), text


def test_postgresqls_writes_count_once(postgres, tmp_path):
    server, client = postgres
    with started(POSTGRES / "psql", "-XAtq", *client) as session:
        print("CREATE TEMP TABLE t (n int); SELECT 1;", file=session.stdin, flush=True)
        assert session.stdout.readline() == "1\n"
        with with_recipe(tmp_path, server, "postgresql"):
            session.communicate("UPDATE t SET n = 1;\n" * 20)
    assert result(tmp_path).counts["UPDATE t SET n = ?;"] == 20


def test_doctor_lists_postgresqls_probes_and_recipe(postgres):
    text = doctor(postgres[0])
    assert "--recipe postgresql fits" in text and "plain native" not in text
    probes = re.search(r"USDT probes .* has (\d+) of the provider postgresql: (.*)", text)
    declared = set(re.findall(r"Name: (\w+)", run("readelf", "-n", POSTGRES / "postgres").stdout))
    assert probes[2].split(", ") == sorted(declared) and int(probes[1]) == len(declared)


def execute_prepared(path, statement):
    """By the binary protocol, which the command-line client does not speak."""
    def send(body, number=0):
        stream.write(struct.pack("<I", len(body) | number << 24) + body)
        stream.flush()

    def receive():
        body = stream.read(int.from_bytes(stream.read(4)[:3], "little"))
        assert body[0] != 0xff, body
        return body
    with connect(path) as client, client.makefile("rwb") as stream:
        receive()
        send(struct.pack("<IIB23x", 0x8200, 1 << 20, 33) + b"root\0\0", 1)
        receive()
        send(b"\x16" + statement.encode())
        send(b"\x17" + receive()[1:5] + b"\0\1\0\0\0")
        receive()
        # The reply leaves before the call returns, and the next one cannot.
        send(b"\x0e")
        receive()


def test_mariadb_times_statements_as_its_slow_log_does(tmp_path):
    statements = {"SELECT SLEEP(0.01)": "SELECT SLEEP(?)",
                  "SELECT BENCHMARK(20000, MD5('secret'))": "SELECT BENCHMARK(?, MD5(?))"}
    with mariadb_server(tmp_path) as server:
        assert "--recipe mariadb fits" in doctor(server)
        with with_recipe(tmp_path, server, "mariadb"):
            # Where mysql_parse ends in a tail call, opscope probes the return address during the
            # first call, and misses the end of those that return sooner.
            script = ["DO SLEEP(1)", *[*statements] * 30, "DO 1"]
            run("mariadb", "--no-defaults", "-S", server.path,
                input="".join(f"{each};\n" for each in script))
            execute_prepared(server.path, "DO SLEEP(0.05)")
    logged = collections.defaultdict(list)
    for seconds, text in re.findall(r"Query_time: (\S+).*?SET timestamp=\d+;\n(.*?);\n",
                                    (tmp_path / "slow").read_text(), re.S):
        logged[text].append(float(seconds))
    profile = result(tmp_path)
    assert_times_agree(profile, {op: logged[text] for text, op in statements.items()})
    assert profile.counts["mysqld_stmt_execute"] == 1
    assert profile.latency["mysqld_stmt_execute"]["max_ns"] >= 50e6
    assert profile.by("op").most_common(1)[0][0] == "SELECT BENCHMARK(?, MD5(?))"
    assert not any("secret" in text for text in profile.strings)


def redis_cli(server, *words, **options):
    return run("redis-cli", "-s", server.path, *words, **options).stdout


def load_redis(server, rounds):
    redis_cli(server, input="KEYS *x\nSORT list LIMIT 0 1 STORE first\nCONFIG GET port\nGET a\n"
              * rounds)


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as server:
        require_version("redis", server.args[0], "--version")
        redis_cli(server, "DEBUG", "POPULATE", 50000)
        redis_cli(server, "RPUSH", "list", *(i * 7919 % 20000 for i in range(20000)))
        yield server


def test_redis_shares_are_those_of_its_commandstats(redis, tmp_path):
    redis_cli(redis, "CONFIG", "RESETSTAT")
    with with_recipe(tmp_path, redis, "redis", "--wall"):
        load_redis(redis, 80)
    counted = dict(re.findall(r"cmdstat_(keys|sort):calls=\d+,usec=(\d+)",
                              redis_cli(redis, "INFO", "commandstats")))
    profile = result(tmp_path)
    wall = profile.by("op", lambda s: int(s.labels["tid"]) == redis.pid, "wall")
    for command in "keys", "sort":
        assert wall[command] / 1e3 == pytest.approx(int(counted[command]), rel=0.2)
    assert not profile.latency


def test_redis_latency_is_that_of_its_slowlog(redis, tmp_path):
    redis_cli(redis, "SLOWLOG", "RESET")
    with with_recipe(tmp_path, redis, "redis-latency"):
        load_redis(redis, 30)
    logged = collections.defaultdict(list)
    entries = json.loads(redis_cli(redis, "--json", "SLOWLOG", "GET", -1))
    for _, _, microseconds, words, *_ in entries:
        logged[words[0]].append(microseconds / 1e6)
    assert_times_agree(result(tmp_path), {"keys": logged["KEYS"], "sort": logged["SORT"],
                                          "get": logged["GET"], "config|get": logged["CONFIG"]})


def test_a_recording_with_no_ops_names_the_recipes_that_fit(redis, tmp_path):
    path = tmp_path / "out.pb.gz"
    summary = opscope("record", "-p", redis.pid, "--wall", "-d", "200ms", "-o", path).stderr
    for text in summary, opscope("report", path).stdout:
        assert "--recipe redis or --recipe redis-latency" in " ".join(text.split())


def test_a_redis_of_another_version_is_refused(tmp_path):
    original = Path(shutil.which("redis-server"))
    version = re.search(r"v=(\S+)", run(original, "--version").stdout)[1].encode()
    other = tmp_path / "redis-server"
    other.write_bytes(original.read_bytes().replace(version + b"\0", b"6" + version[1:] + b"\0"))
    other.chmod(0o755)
    with redis_server(tmp_path, other) as server:
        refusal = opscope("record", "-p", server.pid, "--recipe", "redis", "-d", "1s", "-o",
                          tmp_path / "out.pb.gz", check=False)
        assert refusal.returncode == 2 and f"{other} is another" in refusal.stderr
        assert re.search("warn +recipe .* is another", doctor(server))


def test_nginx_times_paths_as_its_access_log_does(tmp_path):
    """Its clock stands still while it hashes, and a delayed refusal makes it look again."""
    rounds = {"/light/7": 30000, "/heavy/7": 90000}
    locations = ""
    for path, count in rounds.items():
        (tmp_path / str(count)).write_text(f"user:$6$rounds={count}$salt$none\n")
        locations += f"location {path} {{ auth_basic a; auth_basic_user_file {count}; " \
            "auth_delay 1ms; }"

    def get(path):
        with connect(server.path) as client:
            client.sendall(f"GET {path}?secret HTTP/1.0\r\n"
                           "Authorization: Basic dXNlcjpwYXNz\r\n\r\n".encode())
            assert b" 401 " in client.makefile("rb").read()
    with nginx_server(tmp_path, locations) as server:
        require_version("nginx", server.args[0], "-v")
        get("/light/7")
        assert "--recipe nginx fits" in doctor(server)
        with with_recipe(tmp_path, server, "nginx"):
            for path in [*rounds] * 12:
                get(path)
    logged = collections.defaultdict(list)
    for path, seconds in re.findall(r"(/\w+/)7 (\S+)", (tmp_path / "access").read_text())[1:]:
        logged[path + "?"].append(float(seconds))
    profile = result(tmp_path)
    assert set(logged) == set(profile.counts) == {"/light/?", "/heavy/?"}
    assert_times_agree(profile, logged, slack=0.008)
    assert profile.by("op")["/heavy/?"] > 2 * profile.by("op")["/light/?"] > 0
