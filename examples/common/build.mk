# Plumbing shared by the examples, their tests and the benchmarks. Include "common/NAME.h" and link
# $(BUILD)/libexample.a.
ALL_CPPFLAGS += -Iexamples

$(BUILD)/libexample.a: $(call objects,$(wildcard examples/common/*.c))
	$(RM) $@
	$(AR) rcs $@ $^
