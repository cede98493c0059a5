"""`opscope record --push` against a strict receiver on loopback."""
import collections
import re
import subprocess

import pytest

from harness import ENV, OPSCOPE, opscope, recording, running, started, wait_until, workload
from profiles import Profile
from receiver import CPU, SAMPLES, WALL, Handler, decode, failing, receiving


def pushing(server):
    return "--push", server.url, "--service", "shop"


def in_files(folder, value, by="op"):
    return sum((Profile(file).by(by, value=value) for file in folder.glob("*.pb.gz")),
               collections.Counter())


def times_written(folder):
    return sorted(p.raw.time_nanos for p in map(Profile, folder.glob("2*.pb.gz")) if p.samples)


def times_sent(server):
    return [upload.profile.raw.time_nanos for upload in server.uploads]


@pytest.fixture
def target():
    with running(workload("two_tenants.c")) as process:
        yield process.pid


@pytest.fixture(scope="module", autouse=True)
def in_the_background():
    """The receiver of a recording with the default interval, which passes while other tests run."""
    with receiving() as server, running(workload("waits.c"), "sleepers") as sleepers, \
            recording("-p", sleepers.pid, "--wall", *pushing(server)):
        yield server


def stop(loader):
    loader.terminate()
    return loader.communicate(timeout=60)[1]


def test_intervals_arrive_while_recording_and_add_up_to_the_files(target, tmp_path):
    with receiving() as server, \
            recording("-p", target, *pushing(server), "--label", "host=a", "--wall", "--interval",
                      "250ms", "-o", tmp_path / "%Y%m%d-%H%M%S.pb.gz") as loader:
        wait_until(lambda: len(server.uploads) >= 4 and server.query(WALL, state="sleeping")["nap"]
                   and server.query(CPU, tenant="zeta")["plan"])
        log = stop(loader)
    assert loader.returncode == 0 and server.refusals == []
    assert f"pushed {len(server.uploads)} requests" in log
    assert server.query(CPU, host="a") == in_files(tmp_path, "cpu")
    assert server.query(WALL) == in_files(tmp_path, "wall")


def test_a_launched_command_gets_no_credentials_and_keeps_its_status(tmp_path):
    script = f"env; tr '\\0' '\\n' </proc/$PPID/environ; {workload('two_tenants.c')} 0.2; exit 7"
    with receiving() as server:
        result = opscope("record", *pushing(server), "--", "sh", "-c", script, check=False,
                         cwd=tmp_path, env={**ENV, "OPSCOPE_PUSH_TOKEN": "s3cret"})
    assert result.returncode == 7 and result.stdout.count("\nPATH=") == 2
    assert "s3cret" not in result.stdout + result.stderr
    assert server.requests[0].headers["Authorization"] == "Bearer s3cret"
    assert server.query(SAMPLES)["plan"] > 30 and list(tmp_path.iterdir()) == []


def test_credentials_are_kept_from_a_command_even_without_push():
    result = opscope("record", "-o", "/dev/null", "--", "env",
                     env={**ENV, "OPSCOPE_PUSH_PASSWORD": "s3cret"})
    assert "PATH=" in result.stdout and "OPSCOPE_PUSH" not in result.stdout


def test_sampling_goes_on_through_an_outage_and_nothing_is_lost(target, tmp_path):
    with receiving(failing(503), Handler.stall) as server, \
            recording("-p", target, *pushing(server), "--interval", "250ms",
                      "-o", tmp_path / "%Y%m%d-%H%M%S.pb.gz") as loader:
        wait_until(lambda: len(times_written(tmp_path)) >= 3 and len(server.requests) == 2)
        assert server.uploads == []
        server.released.set()
        log = stop(loader)
    assert loader.returncode == 0 and "works again" in log and "dropped" not in log
    assert server.query(CPU) == in_files(tmp_path, "cpu")
    assert times_sent(server) == times_written(tmp_path)


def test_a_full_queue_drops_the_oldest_and_counts_them(target, tmp_path):
    padding = [f"--label=k{n}={'x' * 2048}" for n in range(8)]  # so that one request fits, not two
    with receiving(Handler.stall) as server, \
            recording("-p", target, *pushing(server), "--interval", "250ms", "--queue-size", 32,
                      *padding, "-o", tmp_path / "%Y%m%d-%H%M%S.pb.gz") as loader:
        log = ""
        while "the queue is full" not in log:
            log += (line := loader.stderr.readline())
            assert line, log
        server.released.set()
        log += stop(loader)
    written, sent = times_written(tmp_path), times_sent(server)
    # The request that stalled had left the queue. It is not the first if the sender woke late.
    [stalled] = decode(server.requests[0].body)
    oldest = min(set(written) - {stalled.profile.raw.time_nanos})
    assert loader.returncode == 1 and written[-1] in sent and oldest not in sent
    assert int(re.search(r"and dropped (\d+) request", log)[1]) == len(written) - len(sent)


def test_a_request_that_always_fails_does_not_hold_up_the_others(target):
    def fail_the_first(request):
        is_first = request.body == request.server.requests[0].body
        (failing(500, "cannot parse") if is_first else Handler.accept)(request)

    with receiving(otherwise=fail_the_first) as server, \
            recording("-p", target, *pushing(server), "--interval", "250ms",
                      "--retry-for", "200ms") as loader:
        wait_until(lambda: server.uploads)
        log = stop(loader)
    assert loader.returncode == 1 and "HTTP 500: cannot parse" in log and "and dropped" in log


def test_an_interrupt_ends_the_last_tries(target):
    with receiving(otherwise=failing(503, "no ingesters")) as server, \
            started(OPSCOPE, "record", "-p", target, *pushing(server), "--wall", "-d", "100ms",
                    "--retry-for", "1h", stderr=subprocess.PIPE) as loader:
        assert any("interrupt to give up" in line for line in loader.stderr)
        wait_until(lambda: len(server.requests) > 1)  # so the first answer has been read
        loader.terminate()
        assert loader.wait(60) == 1
        assert "interrupted; the last try gave: HTTP 503: no ingesters" in loader.stderr.read()


def test_the_default_interval_is_ten_seconds(in_the_background):
    first = wait_until(lambda: in_the_background.uploads)[0]
    assert 10e9 <= first.profile.raw.duration_nanos < 20e9


@pytest.mark.parametrize("arguments, shown", [(["--service", "shop"], "add --push"),
                                              (["--push", "http://127.0.0.1:9"], "--service")])
def test_half_of_the_options_is_a_usage_error(arguments, shown, tmp_path):
    result = opscope("record", *arguments, "--", "touch", tmp_path / "ran", check=False)
    assert result.returncode == 2 and shown in result.stderr and not (tmp_path / "ran").exists()
