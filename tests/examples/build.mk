# End-to-end tests of the example programs. Every .c file here is part of one suite. An example
# whose parts are also tested directly adds them to EXAMPLE_TEST_OBJECTS in its own build.mk.
EXAMPLE_TEST_SOURCES = $(wildcard tests/examples/*.c)

$(eval $(call criterion_suite,examples,$(EXAMPLE_TEST_SOURCES),\
	$(EXAMPLE_TEST_OBJECTS) $(BUILD)/libexample.a $(BUILD)/libtpool.a))

$(call objects,$(EXAMPLE_TEST_SOURCES)): ALL_CPPFLAGS += \
	-DBUILD_DIR='"$(abspath $(BUILD))"' -DSOURCE_DIR='"$(CURDIR)"'

programs: $(BUILD)/tests/examples
test-examples: all

# fanout with a scripted name lookup.
$(BUILD)/tests/fanout-fake-dns: $(FANOUT_OBJECTS) $(call objects,tests/examples/fanout/fake_dns.c) \
		$(FANOUT_LIBRARIES)
	@mkdir -p $(@D)
	$(LINK) -Wl,--wrap=getaddrinfo

programs test-examples: $(BUILD)/tests/fanout-fake-dns
