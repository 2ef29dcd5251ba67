# The library on a simulated machine. docs/testing.md describes the targets.
SOAK ?= 10000000
SEED ?= 1

SIM = $(BUILD)/tests/sim
SIM_SOURCES = $(sort $(wildcard tests/sim/*.c tests/sim/*/*.c))
SIM_OBJECTS = $(patsubst %.c,$(BUILD)/obj/sim/%.o,$(SIM_SOURCES))
SIM_LIB_OBJECTS = $(patsubst %.c,$(BUILD)/obj/sim/%.o,$(sort $(wildcard lib/*.c)))

# The machine switches stacks and has its own race detector, so no sanitizer can run with it.
without_sanitizers = $(filter-out -fsanitize% -fno-sanitize% -flto%,$(1))
SIM_CPPFLAGS = $(ALL_CPPFLAGS) -Itests -DTPOOL_PLATFORM_HEADER='"sim/machine/types.h"'
SIM_CFLAGS = $(call without_sanitizers,$(ALL_CFLAGS)) -fno-pie
# That detector needs only the compiler's hooks. With --coverage they would call for a runtime.
SIM_HOOKS = $(if $(filter --coverage,$(CFLAGS)),,-fsanitize=thread)
SIM_LINK = $(CC) $(SIM_CFLAGS) $(call without_sanitizers,$(LDFLAGS)) -no-pie

$(BUILD)/obj/sim/%.o: %.c | compiler
	@mkdir -p $(@D)
	$(CC) $(SIM_CPPFLAGS) $(SIM_CFLAGS) $(if $(filter lib/%,$<),$(SIM_HOOKS)) -MMD -MP -c -o $@ $<

$(SIM): $(SIM_OBJECTS) $(SIM_LIB_OBJECTS)
	@mkdir -p $(@D)
	$(SIM_LINK) -o $@ $^

.PHONY: test-sim schedules soak mutants
programs: $(SIM)
test: test-sim

test-sim: $(SIM)
	$(SIM) --count 10000
	$(SIM) --scenario every-fault --count 8

schedules: $(SIM)
	$(SIM) --seed $(SEED) --count 100000
	$(SIM) --scenario every-fault --seed $(SEED) --count 100

soak: $(SIM)
	$(SIM) --seed $(SEED) --count $(SOAK)

# A failure counts only because the same schedules pass without the bug.
mutants: export COMPILE = $(CC) $(SIM_CPPFLAGS) $(SIM_CFLAGS) $(SIM_HOOKS)
mutants: $(SIM)
	$(SIM) --count 100000
	LINK='$(SIM_LINK)' sh tests/sim/mutants.sh $(BUILD)/mutants $(SIM_OBJECTS) $(SIM_LIB_OBJECTS)
