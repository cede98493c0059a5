"""--op-from on the system's PostgreSQL."""
import collections
import re
import subprocess

import pytest

from harness import assert_share, record, run, started, wait_until
from profiles import Profile
from servers import POSTGRES, postgres_server, recorded
from waker_checks import CHAIN, wakers_of

STATEMENTS = ["--op-from", "debug_query_string:str", "--op-normalize"]
# As pgbench sends them, and as they are to be shown.
SCRIPTS = {
    "SELECT count(*) FROM generate_series(1, :rows);":
        "SELECT count(*) FROM generate_series(?, ?);",
    "SELECT max(md5('secret' || g)) FROM generate_series(1, :rows / 8) g;":
        "SELECT max(md5(? || g)) FROM generate_series(?, ? / ?) g;",
    "SELECT sum(sqrt(g::numeric)) FROM generate_series(1, :rows) g;":
        "SELECT sum(sqrt(g::numeric)) FROM generate_series(?, ?) g;",
}


@pytest.fixture(scope="module")
def postgres():
    with postgres_server("--log_statement_stats=on") as (server, client):
        yield server, client


def cpu_by_statement(log):
    """By its first 10 letters, from the getrusage() that the server logs around each statement."""
    seconds = collections.Counter()
    for user, system, start in re.findall(
            r"([\d.]+) s user, ([\d.]+) s system,.*?STATEMENT:  (.{10})", log.read_text(), re.S):
        seconds[start] += float(user) + float(system)
    return seconds


def test_statements_agree_with_the_servers_own_cpu_and_elapsed_times(postgres, tmp_path):
    server, client = postgres
    for i, script in enumerate(SCRIPTS):
        (tmp_path / f"{i}.sql").write_text(f"\\set rows random(20000, 40000)\n{script}\n")
    with recorded(tmp_path / "out.pb.gz", "-p", server.pid, "--wall", "-F", 4999, *STATEMENTS):
        run(POSTGRES / "pgbench", "-n", "-c", 2, "-t", 120, "--random-seed=1",
            *(f"-f{path}" for path in sorted(tmp_path.glob("*.sql"))), *client)
    profile = Profile(tmp_path / "out.pb.gz")
    rows = run(POSTGRES / "psql", "-XAtc", "SELECT left(query, 10), total_exec_time FROM "
               "pg_stat_statements WHERE query LIKE '%generate_series(%'", *client).stdout
    measured = {start: float(ms) for start, ms in (row.split("|") for row in rows.splitlines())}

    def is_ours(sample):
        return sample.op in SCRIPTS.values()
    # pg_stat_statements times only the executor, and not the planning or the reply.
    wall = profile.by("op", lambda s: is_ours(s) and s.has("standard_ExecutorRun"), "wall")
    cpu = profile.by("op", is_ours, "cpu")
    ticks, used = profile.by("op", is_ours), cpu_by_statement(server.log)
    all_used = sum(used[start] for start in measured)
    assert cpu.total() / 1e9 == pytest.approx(all_used, rel=0.04)
    for statement in SCRIPTS.values():
        start = statement[:10]
        # The slack is for the writing of the log, which is in the op but not in its figure.
        assert_share(ticks[statement], ticks.total(), used[start] / all_used, 0.005, statement)
        assert wall[statement] / wall.total() == \
            pytest.approx(measured[start] / sum(measured.values()), abs=0.04)
    assert len(profile.by("pid", is_ours)) == 2
    assert profile.total(lambda s: is_ours(s) and not s.incomplete and
                         s.has("PostmasterMain", "PostgresMain")) > 0.98 * ticks.total()
    # A new backend's variable cannot be read for the µs in which the kernel copies its page.
    unknown = profile.by(lambda s: bool(s.kernel), lambda s: s.op == "[op unknown]")
    assert unknown[False] == 0 and unknown[True] <= 4, profile.warnings
    assert not any("secret" in text for text in profile.strings)


def test_a_backend_that_was_waiting_before_has_its_statement_and_labels(postgres):
    server, client = postgres
    with started(POSTGRES / "psql", "-Xc", "SELECT pg_sleep(600)", *client,
                 env={"PGAPPNAME": "billing"}):
        wait_until(lambda: run(POSTGRES / "psql", "-XAtc", "SELECT 1 FROM pg_stat_activity WHERE "
                               "wait_event = 'PgSleep'", *client).stdout)
        profile = record("-p", server.pid, "--wall", "-d", "300ms", *STATEMENTS,
                         "--op-from", "application=application_name:str",
                         "--op-from", "database=MyDatabaseId:u32")
    database = run(POSTGRES / "psql", "-XAtc", "SELECT oid FROM pg_database WHERE datname = "
                   "'postgres'", *client).stdout.strip()
    assert {(s.labels["application"], s.labels["database"], s.labels["state"])
            for s in profile.samples if s.op == "SELECT pg_sleep(?)"} == \
        {("billing", database, "sleeping")}


def test_a_statement_that_waits_for_a_lock_names_the_one_that_held_it(postgres, tmp_path):
    server, client = postgres
    holder = "SELECT pg_sleep(0.2), pg_advisory_unlock(1);"
    waiter = "SELECT pg_advisory_lock(1)"
    with recorded(tmp_path / "out.pb.gz", "-p", server.pid, "--wall", *STATEMENTS[:2]), \
            started(POSTGRES / "psql", "-X", *client, stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL) as session:
        def await_lock(state):
            wait_until(lambda: run(POSTGRES / "psql", "-XAtc", "SELECT 1 FROM pg_locks WHERE "
                                   f"locktype = 'advisory' AND {state}", *client).stdout)
        print(f"{waiter};", file=session.stdin, flush=True)
        await_lock("granted")
        with started(POSTGRES / "psql", "-Xc", waiter, *client, stdout=subprocess.DEVNULL) as other:
            await_lock("NOT granted")
            print(holder, file=session.stdin, flush=True)
            assert other.wait() == 0
    profile = Profile(tmp_path / "out.pb.gz")
    assert wakers_of(profile, waiter)[holder] > 0.19
    assert "[process psql]" in wakers_of(profile, waiter, CHAIN)
