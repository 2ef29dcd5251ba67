# `make test`, and what the Criterion suites share. A suite's build.mk says
#
#     $(eval $(call criterion_suite,NAME,SOURCES,OTHER OBJECTS AND ARCHIVES))
#
# to get $(BUILD)/tests/NAME and a target test-NAME that runs it as part of `make test`.
# TEST_ARGS goes to Criterion: make test-unit TEST_ARGS='--filter "timers/*" --verbose'
PKG_CONFIG ?= pkg-config
TEST_ARGS ?=

CRITERION_CFLAGS = $(shell $(PKG_CONFIG) --cflags criterion)
CRITERION_LIBS = $(shell $(PKG_CONFIG) --libs criterion)

# The set-up is an object so that it is always linked. The rest is an archive so that a suite
# without pools does not need the library.
TEST_SETUP = $(call objects,tests/support/sanitizers.c)
TEST_SUPPORT_OBJECTS = $(filter-out $(TEST_SETUP),$(call objects,$(wildcard tests/support/*.c)))
TEST_SUPPORT = $(BUILD)/tests/libsupport.a

.PHONY: test test-tools
test: test-tools

test-tools:
	@command -v $(PKG_CONFIG) >/dev/null || { \
		echo 'The tests need pkg-config. On Debian: apt-get install pkg-config' >&2; exit 1; }
	@$(PKG_CONFIG) --exists criterion || { \
		echo 'The tests need Criterion. On Debian: apt-get install libcriterion-dev' >&2; exit 1; }

# $(call criterion_objects,OBJECTS)
define criterion_objects
$(1): ALL_CPPFLAGS += -Itests $$(CRITERION_CFLAGS)
$(1): | test-tools
endef

define criterion_suite
$(call criterion_objects,$(call objects,$(2)))

$(BUILD)/tests/$(1): $(call objects,$(2)) $(TEST_SETUP) $(TEST_SUPPORT) $(3)
	$$(LINK) $$(CRITERION_LIBS) $$(TEST_LIBS)

.PHONY: test-$(1)
programs: $(BUILD)/tests/$(1)
test: test-$(1)
test-$(1): $(BUILD)/tests/$(1)
	$(BUILD)/tests/$(1) $$(TEST_ARGS)
endef

$(eval $(call criterion_objects,$(TEST_SETUP) $(TEST_SUPPORT_OBJECTS)))

$(TEST_SUPPORT): $(TEST_SUPPORT_OBJECTS)
	@mkdir -p $(@D)
	$(RM) $@
	$(AR) rcs $@ $^
