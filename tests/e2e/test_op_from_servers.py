"""The recipes of docs/op-from.md, on the system's PostgreSQL."""
import contextlib
import glob
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import assert_share, record, recording, run, started, wait_until
from profiles import Profile

POSTGRES = Path(max(glob.glob("/usr/lib/postgresql/*/bin"), default="/nonexistent"))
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
    """The postmaster, and the arguments that lead a client to it."""
    if not POSTGRES.exists():
        pytest.skip("Debian's PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "nobody")
        as_nobody = {"user": "nobody", "group": "nogroup", "extra_groups": [], "cwd": folder}
        run(POSTGRES / "initdb", "-D", "data", "-U", "test", "-A", "trust", "--no-sync",
            "--no-locale", **as_nobody)
        client = ["-h", folder, "-p", "5432", "-U", "test", "postgres"]
        with started(POSTGRES / "postgres", "-D", "data", "-k", folder, "-p", 5432,
                     "--listen_addresses=", "--jit=off", "--autovacuum=off", "--fsync=off",
                     "--shared_preload_libraries=pg_stat_statements", stderr=subprocess.DEVNULL,
                     **as_nobody) as server:
            try:
                wait_until(lambda: run(POSTGRES / "pg_isready", *client[:-1],
                                       check=False).returncode == 0)
                run(POSTGRES / "psql", "-Xc", "CREATE EXTENSION pg_stat_statements", *client)
                yield server, client
            finally:
                server.send_signal(signal.SIGQUIT)
                server.wait()


@contextlib.contextmanager
def recorded(path, *arguments):
    with recording("-o", path, *arguments) as loader:
        yield
        loader.send_signal(signal.SIGINT)
        assert loader.wait() == 0, loader.stderr.read()


def test_statements_agree_with_pg_stat_statements(postgres, tmp_path):
    """pg_stat_statements measures elapsed time, so on a busy machine only wall time can agree."""
    server, client = postgres
    for i, script in enumerate(SCRIPTS):
        (tmp_path / f"{i}.sql").write_text(f"\\set rows random(20000, 40000)\n{script}\n")
    with recorded(tmp_path / "out.pb.gz", "-p", server.pid, "--wall", *STATEMENTS):
        run(POSTGRES / "pgbench", "-n", "-c", 2, "-t", 120, "--random-seed=1",
            *(f"-f{path}" for path in sorted(tmp_path.glob("*.sql"))), *client)
    profile = Profile(tmp_path / "out.pb.gz")
    rows = run(POSTGRES / "psql", "-XAtc", "SELECT left(query, 10), total_exec_time FROM "
               "pg_stat_statements WHERE query LIKE '%generate_series(%'", *client).stdout
    measured = {start: float(ms) for start, ms in (row.split("|") for row in rows.splitlines())}

    def is_ours(sample):
        return sample.op in SCRIPTS.values()
    wall, cpu = profile.by("op", is_ours, "wall"), profile.by("op", is_ours)
    running = profile.by("op", lambda s: is_ours(s) and s.labels["state"] == "running", "wall")
    for statement in SCRIPTS.values():
        expected = measured[statement[:10]] / sum(measured.values())
        # What waiting for a CPU has done to this statement's share.
        waiting = abs(wall[statement] / wall.total() - running[statement] / running.total())
        print(f"{expected:.3f} {cpu[statement] / cpu.total():.3f} {statement}")
        assert_share(cpu[statement], cpu.total(), expected, slack=waiting, what=statement)
        assert wall[statement] / wall.total() == pytest.approx(expected, abs=0.04)
    assert len(profile.by("pid", is_ours)) == 2
    assert profile.total(lambda s: is_ours(s) and not s.incomplete and
                         s.has("PostmasterMain", "PostgresMain")) > 0.98 * cpu.total()
    assert "[op unknown]" not in profile.by("op")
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
