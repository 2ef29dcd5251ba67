.PHONY: bench-overload
programs: $(BENCH)/overload

bench-overload: $(BENCH)/overload
	$< $(BENCH_ARGS)

$(BENCH)/overload: $(call objects,$(wildcard bench/overload/*.c)) $(BENCH_SUPPORT) $(BUILD)/libtpool.a
	@mkdir -p $(@D)
	$(LINK) -lm
