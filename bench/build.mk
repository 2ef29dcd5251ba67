# The benchmarks. Options go in BENCH_ARGS: make bench BENCH_ARGS='--filter empty --repeats 9'
BENCH = $(BUILD)/bench
CXXFLAGS ?= -O2 -g
JAVA_LIBRARIES ?= /usr/share/java

BENCH_SUPPORT = $(call objects,$(wildcard bench/support/*.c)) $(BUILD)/libexample.a
BENCH_RUNNER = $(call objects,$(wildcard bench/runner/*.c)) $(BENCH_SUPPORT)
BENCH_LIBTPOOL = $(call objects,$(wildcard bench/pools/libtpool/*.c)) $(BENCH_RUNNER)
BENCH_PROGRAMS = $(addprefix $(BENCH)/,bench run-libtpool run-libtpool-shared run-textbook run-ideal)

.PHONY: bench bench-programs bench-peers bench-peer-programs
programs: bench-programs bench-peer-programs
bench-programs: $(BENCH_PROGRAMS)

bench: bench-programs
	$(BENCH)/bench $(BENCH_ARGS)

bench-peers: bench-programs bench-peer-programs
	$(BENCH)/bench --peers --repeats 7 --sample-time 30ms $(BENCH_ARGS)

$(BUILD)/obj/bench/%.o: ALL_CPPFLAGS += -Ibench

$(BENCH)/bench: $(call objects,$(wildcard bench/driver/*.c)) $(BENCH_SUPPORT)
$(BENCH)/run-libtpool: $(BENCH_LIBTPOOL) $(BUILD)/libtpool.a
$(BENCH)/run-libtpool-shared: $(BENCH_LIBTPOOL) $(BUILD)/libtpool.so
$(BENCH)/run-libtpool-shared: BENCH_LIBS = -Wl,-rpath,'$$ORIGIN/..'
$(addprefix $(BENCH)/run-,textbook ideal glib libuv tbb asio): $(BENCH)/run-%: \
	$(BUILD)/obj/bench/pools/%.o $(BENCH_RUNNER)

$(BENCH_PROGRAMS) $(BENCH)/run-glib $(BENCH)/run-libuv:
	@mkdir -p $(@D)
	$(LINK) $(BENCH_LIBS)

# The peers. They are looked for only when asked for, and the driver names those that are missing.
JBOSS_JARS = $(patsubst %,$(JAVA_LIBRARIES)/%.jar,jboss-threads jboss-logging wildfly-common)
found_if = $(shell { $(1); } >/dev/null 2>&1 && echo $(2))
found_header = $(call found_if,$(CXX) -E -x c++ -include $(1) /dev/null,$(2))
FOUND_PEERS = $(call found_if,$(PKG_CONFIG) glib-2.0,run-glib) \
	$(call found_if,$(PKG_CONFIG) libuv,run-libuv) \
	$(call found_header,oneapi/tbb/version.h,run-tbb) \
	$(call found_header,boost/asio/version.hpp,run-asio) \
	$(call found_if,command -v javac,java/Runner.class) \
	$(call found_if,command -v javac && ls $(JBOSS_JARS),java/JBossPool.class)

bench-peer-programs: bench-programs
	@$(MAKE) --no-print-directory bench-programs $(addprefix $(BENCH)/,$(FOUND_PEERS))

$(BUILD)/obj/bench/pools/glib.o: ALL_CPPFLAGS += \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags glib-2.0))
$(BENCH)/run-glib: BENCH_LIBS = $(shell $(PKG_CONFIG) --libs glib-2.0)
$(BENCH)/run-libuv: BENCH_LIBS = $(shell $(PKG_CONFIG) --libs libuv)
$(BENCH)/run-tbb: BENCH_LIBS = -ltbb

$(BUILD)/obj/bench/%.o: bench/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(ALL_CPPFLAGS) -DNDEBUG -std=c++20 -pthread -Wall $(CXXFLAGS) -MMD -MP -c -o $@ $<

$(BENCH)/run-tbb $(BENCH)/run-asio:
	@mkdir -p $(@D)
	$(CXX) -pthread $(CXXFLAGS) $(LDFLAGS) -o $@ $^ $(BENCH_LIBS)

# The parallel collector has no threads that run beside the samples, and no costly write barrier.
$(BENCH)/java/Runner.class: $(filter-out %/JBossPool.java,$(wildcard bench/pools/java/*.java))
	javac -Xlint -d $(@D) $^
	echo '-XX:+UseParallelGC -Xms768m -Xmx768m -XX:+AlwaysPreTouch -XX:+UseTransparentHugePages' \
		'-cp "$(subst .jar ,.jar:,$(JBOSS_JARS) $(abspath $(@D)))" Runner' > $(@D)/options

$(BENCH)/java/JBossPool.class: bench/pools/java/JBossPool.java $(BENCH)/java/Runner.class
	javac -cp $(firstword $(JBOSS_JARS)):$(@D) -d $(@D) $<
