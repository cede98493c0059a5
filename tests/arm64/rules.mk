# `make test-arm64` cross-builds opscope, and shares this folder's tests between two emulated arm64
# guests: Linux 6.1 with pages of 4 KiB, and 6.12 with 16 KiB. `make test-arm64-all` runs all in both.

ARM64_BUILD := $(BUILD)/arm64-test
# Without debug information, and with less optimisation, it builds in half the time.
ARM64_MAKE = $(MAKE) ARCH=arm64 BUILD=$(ARM64_BUILD) CFLAGS=-O1 WERROR=-Werror
ARM64_PYTEST = PYTHONPATH=tests/e2e:tests/vm $(PYTEST) -rs tests/arm64 $(ONLY)
ARM64_RUNS := test-arm64-4k test-arm64-16k

.PHONY: arm64-programs lint-arm64 test-arm64 test-arm64-all $(ARM64_RUNS)
ifeq ($(ARCH)$(wildcard .cache/arm64/unavailable),x86_64)
test-programs $(ARM64_RUNS): arm64-programs
lint: lint-arm64
endif

arm64-programs:
	+$(ARM64_MAKE) all static examples jvm \
		$(addprefix $(ARM64_BUILD)/,single_step frame_distance unit/test_unwind_libraries)

$(BUILD)/single_step $(BUILD)/frame_distance: $(BUILD)/%: $(BUILD)/obj/tests/arm64/%.o $(BUILD)/core.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(TOOL_LIBS)

ARM64_SOURCES := $(wildcard user/arch/arm64/*.c tests/arm64/*.c) bpf/opscope.bpf.c
lint-arm64: | arm64-programs
	+$(ARM64_MAKE) $(ARM64_SOURCES:%=$(ARM64_BUILD)/tidy/%.ok)

test-arm64 test-arm64-all: $(ARM64_RUNS)
test-arm64-all: ARM64_SHARE := -m ''
$(ARM64_RUNS): all $(BUILD)/gen/pprof_pb2.py

test-arm64-4k:
	$(ARM64_PYTEST) -m 'not large_pages' $(ARM64_SHARE)

test-arm64-16k:
	OPSCOPE_KERNEL=6.12 $(ARM64_PYTEST) -m large_pages $(ARM64_SHARE)
