# The generated programs of tests/sim/program/ on real threads. STRESS is how many to run.
STRESS ?= 8
SEED ?= 1

STRESS_PROGRAM = $(BUILD)/tests/stress
STRESS_OBJECTS = $(call objects,$(sort $(wildcard tests/stress/*.c tests/sim/program/*.c)))

$(STRESS_OBJECTS): ALL_CPPFLAGS += -Itests

$(STRESS_PROGRAM): $(STRESS_OBJECTS) $(BUILD)/libtpool.a
	@mkdir -p $(@D)
	$(LINK)

.PHONY: test-stress
programs: $(STRESS_PROGRAM)
test: test-stress

test-stress: $(STRESS_PROGRAM)
	$(STRESS_PROGRAM) $(SEED) $(STRESS)
	$(STRESS_PROGRAM) $(SEED) $(STRESS) pinned
