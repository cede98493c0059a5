# `make test` runs the unit tests, plain and sanitized, then the whole-program tests.
# A rules.mk adds to `test-programs` what those need built, and to `bench-programs` likewise.

PYTEST = OPSCOPE_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -p no:cacheprovider -q
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -DSANITIZED
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))

.PHONY: test test-programs test-unit test-sanitized test-e2e test-e2e-sanitized go-pprof bench bench-programs
test-programs: all examples $(BUILD)/gen/pprof_pb2.py

# One after the other, also under -j, so that their output stays apart. Also, the x86-64 guests
# keep real time, so each needs most of a CPU to keep up with its samples.
test: test-programs go-pprof
	$(MAKE) test-unit test-sanitized
	$(MAKE) test-e2e
	$(MAKE) test-vm
	$(MAKE) test-arm64

test-unit: $(UNIT_TESTS)
	set -e; for test in $^; do $$test; done

# From the objects of the fuzzers, which have ASan and UBSan already.
test-sanitized: fuzz-programs
	+$(FUZZ_MAKE) test-unit

# ONLY='-k name' picks tests. Otherwise three files run at a time, and then the tests that are
# marked `alone`, one by one.
test-e2e: test-programs go-pprof
	$(PYTEST) -n 3 --dist loadfile -rs tests/e2e $(or $(ONLY),-m 'not alone')
	$(if $(ONLY),,$(PYTEST) -rs tests/e2e -m alone)

# The same against a sanitized opscope; not part of `make test`. Any report in build/sanitized/ fails
# it. Tests that measure or limit memory, or preload a library, are marked and left out.
REPORTS = $(abspath $(BUILD))/sanitized/reports
test-e2e-sanitized: test-programs go-pprof
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZE)' $(BUILD)/sanitized/opscope
	rm -rf $(REPORTS) && mkdir -m 1777 $(REPORTS)
	ASAN_OPTIONS=log_path=$(REPORTS)/asan UBSAN_OPTIONS=log_path=$(REPORTS)/ubsan:print_stacktrace=1 \
		G_SLICE=always-malloc OPSCOPE=$(abspath $(BUILD))/sanitized/opscope \
		$(PYTEST) -n 3 --dist loadfile -m 'not unsanitized' tests/e2e $(ONLY); \
		status=$$?; ! grep -r '' $(REPORTS) && exit $$status

# Go builds this at its first use, for a minute, and would do so in each test that came meanwhile.
go-pprof:
	go tool -n pprof > /dev/null

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/core.a $(BUILD)/libopscope.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(TOOL_LIBS) -lcmocka
.SECONDARY: $(call objects,$(wildcard tests/unit/*.c))
$(BUILD)/unit/test_published: private LDFLAGS += -rdynamic

$(BUILD)/gen/%_pb2.py: proto/%.proto
	@mkdir -p $(@D)
	protoc -Iproto --python_out=$(@D) $<

# Each tests/bench/bench_NAME.py prints its figures, and fails if one misses its goal.
# ONLY='NAME...' picks some. The soak is the longest and needs no quiet machine, so it comes last.
SOAK := tests/bench/bench_soak.py
BENCHMARKS := $(filter-out $(SOAK),$(sort $(wildcard tests/bench/bench_*.py))) $(SOAK)
bench-programs: test-programs
bench: bench-programs
	status=0; for script in $(if $(ONLY),$(ONLY:%=tests/bench/bench_%.py),$(BENCHMARKS)); do \
		echo "== $$script"; \
		OPSCOPE_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) $$script || status=1; \
	done; exit $$status

# build/clang-N/opscope differs from build/opscope only in the compiler of its BPF programs.
BPF_COMPILERS := $(notdir $(wildcard $(addprefix /usr/bin/clang-,14 16 19 22)))
SKELETON_USER := $(shell grep -rl opscope.skel.h user)
test-programs: $(BPF_COMPILERS:%=$(BUILD)/%/opscope)

$(BPF_COMPILERS:%=$(BUILD)/%/opscope.skel.h): $(BUILD)/%/opscope.skel.h: $(BPF_SOURCES)
	$(call make_skeleton,$* -Werror)

$(BUILD)/clang-%/opscope: $(BUILD)/clang-%/opscope.skel.h $(CLI_OBJECTS) $(BUILD)/core.a
	$(CC) -isystem $(@D) $(TOOL_FLAGS) $(CFLAGS) $(LDFLAGS) -Wl,-S -o $@ $(SKELETON_USER) \
		$(filter-out $<,$^) $(TOOL_LIBS)
