# Each folder adds its own rules through a build.mk. All output goes to $(BUILD).
BUILD ?= build
CFLAGS ?= -O2 -g
# linux or posix: the half of lib/platform/ to build.
PLATFORM ?= $(if $(filter Linux,$(shell uname -s)),linux,posix)

WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wundef
ALL_CPPFLAGS = -Iinclude -D_GNU_SOURCE $(if $(filter posix,$(PLATFORM)),-DTPOOL_POSIX) $(CPPFLAGS)
ALL_CFLAGS = -std=c11 -pthread $(WARNINGS) $(CFLAGS)
LINK = $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^

# $(call objects,SOURCES)
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

LIB_SOURCES = $(wildcard lib/*.c lib/platform/*.c)
LIB_OBJECTS = $(call objects,$(LIB_SOURCES))

.PHONY: all clean
all: $(BUILD)/libtpool.a $(BUILD)/libtpool.so

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(LIB_OBJECTS): ALL_CFLAGS += -fPIC -fvisibility=hidden

$(BUILD)/libtpool.a: $(LIB_OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/libtpool.so: $(LIB_OBJECTS)
	$(LINK) -shared

clean:
	$(RM) -r $(BUILD)

include $(sort $(wildcard examples/*/build.mk bench/build.mk bench/*/build.mk tests/build.mk tests/*/build.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
