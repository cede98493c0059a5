"""`push` and `record --push` with `--protocol otlp`, as the collector's decoder reads them."""
import collections
import random
import socket
import time

import pytest

from harness import ENV, opscope, workload
from made_profiles import AWKWARD_NAMES, PERIOD, Builder, meaning, random_profile
from otlp_receiver import CPU, PATH, TICKS, WALL, collecting, failing, needs_decoder, rejecting
from profiles import Profile
from receiver import Handler
from test_push import certificate
from timed_profiles import MS, NOON, SECOND, Timed, header_of, tick_starts

pytestmark = needs_decoder
TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
SHOP = "--service", "shop"
IN_POD = {"service": "cart", "program": "java", "namespace": "prod", "pod": "cart-7",
          "pod_uid": "u-1", "container": "app", "container_id": "c0ffee"}


def push(server, *arguments, check=True, **variables):
    """A variable is named without its OTEL_EXPORTER_OTLP_. With no server, one must name it."""
    named = {name if name.startswith(("OTEL_", "OPSCOPE_")) else f"OTEL_EXPORTER_OTLP_{name}":
             str(value) for name, value in variables.items()}
    return opscope("push", "--protocol", "otlp", *(["--url", server.url] if server else []),
                   *arguments, check=check, env={**ENV, **named})


@pytest.fixture
def sent(tmp_path):
    def send(made, *arguments, **variables):
        with collecting() as server:
            server.log = push(server, made.save(tmp_path / "p.pb"), *arguments, **variables).stderr
        return server
    return send


@pytest.fixture
def small(tmp_path):
    made = Builder().add(["main"], 3, ["parse"], service="a").add(["main"], 5, service="b")
    return made.save(tmp_path / "small.pb")


def record_and_push(folder, *arguments):
    with collecting() as server:
        opscope("record", *arguments, "--protocol", "otlp", "--push", server.url, *SHOP,
                "--interval", "1h", "-o", folder / "%H%M%S.pb.gz",
                "--", workload("two_tenants.c"), 0.3)
    [recorded] = map(Profile, folder.iterdir())
    return server, recorded


def assert_same_ticks(samples, raw):
    slot = header_of(raw).resolution_nanos
    in_file = sorted(start for sample in raw.sample for start in tick_starts(raw, sample))
    in_request = sorted(time for sample in samples for time in sample.timestamps)
    assert len(in_request) == len(in_file) == sum(sample.value[0] for sample in raw.sample)
    assert [(ours, start) for ours, start in zip(in_request, in_file)
            if not 0 <= ours - start < slot] == []


def test_a_recording_arrives_with_its_ops_stacks_and_times(tmp_path):
    server, recorded = record_and_push(tmp_path)
    [ticks] = server.uploads
    assert ticks.resource == {"service.name": "shop", "host.name": socket.gethostname()}
    assert ticks.scope["name"] == "opscope"
    assert (ticks.period_type, ticks.period) == (CPU, recorded.raw.period)
    assert (ticks.time, ticks.duration) == (recorded.raw.time_nanos, recorded.raw.duration_nanos)
    for label, attribute in [("op", "op"), ("op_path", "op_path"), ("tenant", "tenant"),
                             ("tid", "thread.id"), ("pid", "process.pid"),
                             ("thread_name", "thread.name")]:
        assert server.query(TICKS, attribute) == recorded.by(label)
    assert server.query(by=lambda s: s.frames) == recorded.by(lambda s: tuple(s.frames))
    assert_same_ticks(ticks.samples, recorded.raw)


def test_a_recording_of_wall_time_arrives_in_nanoseconds(tmp_path):
    server, recorded = record_and_push(tmp_path, "--wall")
    cpu, wall = server.uploads
    assert cpu.id != wall.id
    for label in "op", "state":
        assert server.query(CPU, label) == +recorded.by(label, value="cpu")
        assert server.query(WALL, label) == +recorded.by(label, value="wall")
    types = {(at.lines[-1].name, at.attributes.get("profile.frame.type"))
             for s in wall.samples for at in s.locations}
    assert {("serve", "native"), ("[op] plan", None)} <= types
    assert "kernel" in dict(types).values()
    assert not any(key.startswith("opscope.") for s in wall.samples for key in s.attributes)


@pytest.mark.parametrize("seed", range(8))
def test_any_profile_keeps_its_frames_labels_and_values(sent, seed):
    made = random_profile(random.Random(seed))
    raw = made.raw
    raw.sample_type[0].type, raw.sample_type[0].unit = map(made.string, CPU)
    raw.drop_frames = raw.keep_frames = 0
    for function in raw.function:  # nameless ones would get names
        function.name = function.name or made.string("f")
    for location in raw.location:
        location.line.add(function_id=raw.function[0].id)
    for sample in raw.sample:
        sample.location_id.append(raw.location[0].id)
    expected = [
        ([(mapping[:3] + (mapping[3].decode(), mapping[4].decode()) if mapping else
           (0, 0, 0, "", ""), address,
           [(*(text.decode() for text in f[:3]), f[3], *place) for f, *place in lines])
          for mapping, address, _, lines in stack],
         {key.decode(): text.decode() or number for key, text, number, _ in labels[::-1] if key},
         values[0])
        for stack, labels, values in meaning(raw.SerializeToString())["samples"] if values[0] > 0]
    assert [([((*at.mapping[:4], at.mapping.attributes.get("process.executable.build_id.gnu", "")),
               at.address, at.lines) for at in s.locations], s.attributes, s.total)
            for s in sent(made, *SHOP).samples(CPU)] == expected


def test_ticks_become_timestamps_within_their_slots(sent):
    [sample] = sent(Timed(1).add(["f"], 3).during([(5, 1, 2), (700, 1, 1)]), *SHOP).samples()
    assert sample.timestamps == [NOON + 5 * MS, NOON + 5 * MS + MS // 2, NOON + 700 * MS]
    assert sample.values == []


def test_a_run_that_weighs_less_than_its_ticks_sends_them_all(sent):
    made = Timed(1).add(["f"], 2).during([(2, 1, 1)]).add(["g"], 6).during([(4, 1, 1), (9, 1, 2)])
    assert_same_ticks(sent(made, *SHOP).samples(), made.raw)


def test_each_wait_keeps_its_start(sent):
    made = Timed(1, types=[WALL]).add(["g"], [30 * MS]).during([(10, 10, 1), (100, 20, 2)])
    server = sent(made.add(["h"], [7]), *SHOP)
    assert [(s.values, s.timestamps) for s in server.samples(WALL)] == \
        [([10 * MS], [NOON + 10 * MS]), ([20 * MS], [NOON + 100 * MS]), ([7], [])]


def test_now_moves_the_timestamps_with_the_profile(sent):
    before = time.time_ns()
    [p] = sent(Timed(1).ticks(["f"], [3, 9]), *SHOP, "--now").uploads
    assert before <= p.time <= time.time_ns() and p.duration == SECOND
    assert p.samples[0].timestamps == [p.time + 3 * MS, p.time + 9 * MS]


def test_cpu_time_that_is_not_whole_periods_goes_in_nanoseconds(sent):
    server = sent(Builder().add(["f"], 2, ["a"]).add(["f"], [1, 1234], ["b"]), *SHOP)
    assert server.query(CPU) == {"a": 2 * PERIOD, "b": 1234} and not server.query(TICKS)


def test_a_file_that_claims_endless_ticks_makes_a_small_request(sent):
    server = sent(Timed(1).add(["f"], 10**12, ["a"]).during([(0, 900, 1)]), *SHOP)
    assert server.query() == {"a": 10**12} and len(server.requests[0].body) < 1000


def test_the_ids_of_a_trace_and_a_span_become_a_link(sent):
    cases = [{"trace_id": TRACE, "span_id": SPAN}, {"trace_id": TRACE.upper(), "span_id": SPAN},
             {"span_id": SPAN}, {"trace_id": TRACE[1:], "span_id": SPAN},
             {"trace_id": TRACE, "span_id": SPAN + "x"}, {"trace_id": "0" * 32, "span_id": SPAN}]
    made = Builder()
    for labels in cases:
        made.add(["f"], 1, **labels)
    assert [(s.link, s.attributes) for s in sent(made, *SHOP).samples()] == \
        [((TRACE, SPAN), {})] * 2 + [(None, labels) for labels in cases[2:]]


def test_labels_can_be_omitted_and_ours_win_a_shared_name(sent):
    made = Builder().add(["f"], 1, tid=7, pid=6, thread_name="ours", ticket="t", pod="p",
                         service="s", program="x", **{"thread.name": "theirs"})
    [p] = sent(made, *SHOP, *(f"--omit-label={key}" for key in
                              ["tid", "process.pid", "ticket", "k8s.pod.name", "service",
                               "program"])).uploads
    assert (p.resource, p.samples[0].attributes) == ({"service.name": "shop"},
                                                     {"thread.name": "ours"})


def test_warnings_go_with_the_profile_and_facts_do_not(sent):
    made = Builder().add(["f"], 1).comment("opscope warning: 5 lost").fact("samples", "lost", 5)
    assert sent(made, *SHOP).uploads[0].attributes == \
        {"pprof.profile.comment": ["opscope warning: 5 lost"]}


def test_each_service_and_container_is_a_resource_of_its_own(sent):
    made = Builder().add(["f"], 1, ["a"], **IN_POD).add(["f"], 2, **{**IN_POD, "pod": "cart-8"})
    made.add(["f"], 4, service="db", unit="db.service", container="pg").add(["f"], 8)
    made.add(["g"], 16, **IN_POD)
    server = sent(made)
    in_pod = {"service.name": "cart", "process.executable.name": "java", "k8s.pod.uid": "u-1",
              "k8s.namespace.name": "prod", "k8s.container.name": "app", "container.id": "c0ffee"}
    assert [(p.resource, sum(s.total for s in p.samples)) for p in server.uploads] == [
        ({**in_pod, "k8s.pod.name": "cart-7"}, 17), ({**in_pod, "k8s.pod.name": "cart-8"}, 2),
        ({"service.name": "db", "systemd.unit.name": "db.service", "container.name": "pg"}, 4),
        ({"service.name": "unknown_service"}, 8)]
    assert {key for s in server.samples() for key in s.attributes} == {"op", "op_path"}
    assert len(server.requests) == 1


def test_what_a_program_publishes_of_its_service_is_the_resource(sent):
    published = {"service.name": "checkout", "service.version": "2"}
    made = Builder().add(["f"], 1, service="java", **published).add(["f"], 1, **published)
    for arguments, name in ((), "checkout"), (SHOP, "shop"):
        [p] = sent(made, *arguments).uploads
        assert p.resource == {**published, "service.name": name}
        assert not any(published.keys() & s.attributes.keys() for s in p.samples)


def test_names_of_services_stay_text(sent):
    made = Builder()
    for name in AWKWARD_NAMES:
        made.add(["f"], 1, service=name)
    assert sent(made).query(by="service.name") == collections.Counter(AWKWARD_NAMES)


def test_a_programs_own_unit_and_namespace_are_not_taken_for_the_nodes(sent):
    own = {"unit": "ms", "namespace": "cache"}
    [p] = sent(Builder().add(["f"], 1, **own), *SHOP).uploads
    assert (p.resource, p.samples[0].attributes) == ({"service.name": "shop"}, own)


def test_options_come_before_a_samples_identity_and_that_before_the_environment(sent):
    made = Builder().add(["f"], 1, service="cart", program="java", pod="cart-7").add(["f"], 1)
    variables = {"OTEL_SERVICE_NAME": "node", "OTEL_RESOURCE_ATTRIBUTES":
                 "service.name=x, k8s.pod.name = agent,zone=eu%2C1+a=b,tier=env,"}
    common = {"zone": "eu,1+a=b", "tier": "flag"}
    assert [p.resource for p in sent(made, "--label", "tier=flag", **variables).uploads] == [
        {"service.name": "cart", "process.executable.name": "java", "k8s.pod.name": "cart-7",
         **common},
        {"service.name": "node", "k8s.pod.name": "agent", **common}]
    server = sent(made, *SHOP, **variables)
    assert server.query(by="service.name") == {"shop": 2}
    assert server.query(by="service") == {"cart": 1, None: 1}


@pytest.mark.parametrize("samples, ticks, requests", [(16001, 0, 1), (1, 150_000, 2)])
def test_large_profiles_are_split_and_no_part_is_taken_for_a_copy(sent, samples, ticks, requests):
    made = Timed(200)
    for n in range(samples):
        frames = [f"f{n % 200}", f"g{n // 200}"]
        made.ticks(frames, range(ticks)) if ticks else made.add(frames, 1)
    server = sent(made, *SHOP)
    assert (len(server.requests), len(server.uploads)) == (requests, 2)
    assert server.query() == {None: ticks or samples}


def test_variables_name_the_endpoint(small):
    with collecting(prefix="/proxy" + PATH) as general, collecting(prefix="/as/is/") as own:
        push(None, small, ENDPOINT=general.url + "/proxy/", PROTOCOL="http/protobuf")
        push(None, small, ENDPOINT=general.url, PROFILES_ENDPOINT=own.url + "/as/is/")
    assert len(general.requests) == len(own.requests) == 1
    with collecting() as named, collecting() as passed_over:
        push(named, small, PROFILES_ENDPOINT=passed_over.url, PROTOCOL="grpc")
    assert named.query()["parse"] == 3 and not passed_over.requests


def test_headers_and_compression_follow_the_variables(small):
    with collecting() as server:
        push(server, small, HEADERS="api-key=a%20b,authorization=Basic eA==,Content-Type=x")
        push(server, small, HEADERS="api-key=a", PROFILES_HEADERS="authorization=theirs",
             COMPRESSION="none", OPSCOPE_PUSH_TOKEN="ours")
    names = "api-key", "Authorization", "Content-Encoding"
    assert [[request.headers.get_all(name) for name in names] for request in server.requests] == \
        [[["a b"], ["Basic eA=="], ["gzip"]], [None, ["Bearer ours"], None]]


def test_a_header_that_the_server_quotes_is_not_shown(small):
    with collecting(failing(401, "s3cret is \x1b[31mwrong")) as server:
        result = push(server, small, HEADERS="Authorization=Bearer%20s3cret", check=False)
    assert result.returncode == 1 and "HTTP 401: *** is" in result.stderr
    assert "s3cret" not in result.stderr and "\x1b" not in result.stderr


@pytest.mark.parametrize("name, value", [
    ("HEADERS", "s3cret"), ("HEADERS", "a=s3cret%0D%0Ab: c"), ("HEADERS", "a b=s3cret"),
    ("PROFILES_HEADERS", "=s3cret"), ("COMPRESSION", "zstd"), ("TIMEOUT", "10s"),
    ("PROTOCOL", "grpc"), ("OTEL_RESOURCE_ATTRIBUTES", "a=%ff")])
def test_a_bad_variable_is_a_usage_error_that_names_it(small, name, value):
    with collecting() as server:
        result = push(None, small, ENDPOINT=server.url, check=False, **{name: value})
    assert result.returncode == 2 and name in result.stderr and not server.requests
    assert "s3cret" not in result.stderr


def test_there_is_no_default_endpoint(small):
    result = push(None, small, check=False)
    assert result.returncode == 2 and "OTEL_EXPORTER_OTLP_ENDPOINT" in result.stderr


@pytest.mark.parametrize("arguments", [["--label", "a"], ["--label", "a="], ["--service", ""],
                                       ["--label", "a=1", "--label", "a=2"], ["--protocol", "x"]])
def test_a_bad_option_is_a_usage_error(small, arguments):
    with collecting() as server:
        assert push(server, small, *arguments, check=False).returncode == 2
    assert not server.requests


def test_variables_give_the_certificates_of_both_sides(small, tmp_path):
    (tmp_path / "client").mkdir()
    pair, client = certificate(tmp_path, "IP:127.0.0.1"), certificate(tmp_path / "client", "DNS:c")
    with collecting(tls=pair, client_authority=client[0]) as server:
        for missing in {}, {"CERTIFICATE": pair[0]}:
            assert push(server, small, "--retry-for", "100ms", check=False, **missing).returncode
        assert not server.requests
        push(server, small, CERTIFICATE=pair[0], CLIENT_CERTIFICATE=client[0], CLIENT_KEY=client[1])
    assert server.query()["parse"] == 3


def test_a_request_is_tried_again_after_the_timeout_of_the_variable(small):
    with collecting(Handler.stall, otherwise=rejecting(0, "")) as server:
        assert "timed out" in push(server, small, TIMEOUT=500).stderr


def test_a_busy_receiver_gets_the_same_request_after_the_time_that_it_asks_for(small):
    with collecting(failing(429, "slow down", Retry_After=1), failing(503)) as server:
        log = push(server, small).stderr
    first, second, third = server.requests
    assert second.time - first.time >= 1 and first.body == third.body
    assert "HTTP 429: slow down" in log and server.query()["parse"] == 3


@pytest.mark.parametrize("status, shown", [(400, "why"), (500, "why"), (404, "profilesSupport")])
def test_other_failures_are_not_tried_again(small, status, shown):
    with collecting(failing(status, "why")) as server:
        result = push(server, small, check=False)
    assert (result.returncode, len(server.requests)) == (1, 1)
    assert shown in result.stderr and "dropped 1 request (8.00 ms of CPU time)" in result.stderr


def test_a_push_to_a_collector_without_the_protocol_says_what_to_add(small):
    with collecting() as server:
        result = opscope("push", small, "--url", server.url, "--service", "shop", check=False)
    assert result.returncode == 1 and "needs --protocol otlp" in result.stderr


@pytest.mark.parametrize("rejected, status, shown", [
    (0, 0, ["the server warns: too old", "pushed 1 request"]),
    (1, 1, ["rejected 1 of a request's 2 profiles: too old", "less 1 rejected profile"]),
    (2, 1, ["rejected it: too old", "pushed 0 requests and dropped 1 request"])])
def test_a_partial_success_is_counted_and_not_tried_again(small, rejected, status, shown):
    with collecting(rejecting(rejected, "too old")) as server:
        result = push(server, small, check=False)
    assert (result.returncode, len(server.requests)) == (status, 1)
    assert all(text in result.stderr for text in shown), result.stderr


def test_record_needs_only_the_variables_and_a_launched_command_keeps_them():
    with collecting() as server:
        variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url, "OTEL_SERVICE_NAME": "shop"}
        result = opscope("record", "--protocol", "otlp", "--", "sh", "-c",
                         f"env; {workload('two_tenants.c')} 0.1", env={**ENV, **variables})
    assert "OTEL_SERVICE_NAME=shop" in result.stdout
    assert set(server.query(by="service.name")) == {"shop"}


def test_doctor_judges_the_variables_and_sends_nothing():
    with collecting() as server:
        variables = {**ENV, "OTEL_EXPORTER_OTLP_ENDPOINT": server.url}
        assert f"will send to {server.url}" in opscope("doctor", env=variables).stdout
        variables["OTEL_EXPORTER_OTLP_PROTOCOL"] = "grpc"
        assert "only http/protobuf" in " ".join(opscope("doctor", env=variables).stdout.split())
    assert not server.requests
