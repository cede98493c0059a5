# `make` needs only what `./run setup` installs, and never touches the network.
# Targets beyond the product are in the rules.mk of the folder that they concern.

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
CLANG ?= clang
# Ubuntu's bpftool is a wrapper that wants the running kernel's package; any version will do.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3

PACKAGES := glib-2.0 libbpf libdw libelf libprotobuf-c zlib
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wno-unused-parameter -Wno-missing-field-initializers -Wno-format-nonliteral $(WERROR)
TOOL_FLAGS = -std=gnu11 -D_GNU_SOURCE -DOPSCOPE_VERSION='"$(VERSION)"' $(WARNINGS) \
	-Iuser -Ibpf -Iinclude -isystem $(BUILD)/gen $(PACKAGE_FLAGS)
TOOL_LIBS = -Wl,--as-needed $(PACKAGE_LIBS) $(EXTRA_LIBS) -lm -pthread
LIB_FLAGS := -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -Iinclude -fPIC -fvisibility=hidden
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_x86 -Wall $(WERROR) \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu

LIB_SOURCES := $(wildcard user/lib/*.c)
CLI_SOURCES := $(wildcard user/cli/*.c)
CORE_SOURCES := $(filter-out user/lib/% user/cli/% user/jvm/%,$(wildcard user/*/*.c))
PROTO_SOURCES := $(patsubst proto/%.proto,$(BUILD)/gen/%.pb-c.c,$(wildcard proto/*.proto))
GENERATED := $(BUILD)/gen/opscope.skel.h $(PROTO_SOURCES)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
LIB_OBJECTS := $(call objects,$(LIB_SOURCES))
CLI_OBJECTS := $(call objects,$(CLI_SOURCES))
CORE_OBJECTS := $(call objects,$(CORE_SOURCES)) $(PROTO_SOURCES:.c=.o)

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY: $(GENERATED)
all: $(BUILD)/opscope $(BUILD)/libopscope.a $(BUILD)/libopscope.so

# A rules.mk may add to PACKAGES, EXTRA_LIBS and GENERATED.
include $(wildcard user/*/rules.mk) examples/rules.mk tests/rules.mk $(wildcard tests/*/rules.mk)

PACKAGE_FLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
PACKAGE_LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES))

$(BUILD)/opscope: $(CLI_OBJECTS) $(BUILD)/core.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(TOOL_LIBS)

$(BUILD)/core.a: $(CORE_OBJECTS)
$(BUILD)/libopscope.a: $(LIB_OBJECTS)
$(BUILD)/core.a $(BUILD)/libopscope.a:
	rm -f $@ && $(AR) rcs $@ $^

# nodelete: a slot and a registry must not go away while threads have ops open.
$(BUILD)/libopscope.so.1: $(LIB_OBJECTS) user/lib/libopscope.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $(LIB_OBJECTS) -pthread \
		-Wl,-soname,$(@F),-z,nodelete,--version-script=user/lib/libopscope.map

$(BUILD)/libopscope.so: $(BUILD)/libopscope.so.1
	ln -sf $(<F) $@

$(LIB_OBJECTS): $(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(LIB_FLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(TOOL_FLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/gen/%.pb-c.o: $(BUILD)/gen/%.pb-c.c
	$(CC) $(PACKAGE_FLAGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(BUILD)/gen/%.pb-c.c: proto/%.proto
	@mkdir -p $(@D)
	protoc-c -Iproto --c_out=$(@D) $<

# Passing the object through bpftool drops its DWARF, and keeps the BTF that CO-RE needs.
$(BUILD)/gen/opscope.skel.h: $(wildcard bpf/*)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c bpf/opscope.bpf.c -o $(@D)/unlinked.o
	$(BPFTOOL) gen object $(@D)/opscope.bpf.o $(@D)/unlinked.o
	$(BPFTOOL) gen skeleton $(@D)/opscope.bpf.o name opscope_bpf > $@

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/obj/*/*/*.d)
