FANOUT_OBJECTS = $(call objects,$(wildcard examples/fanout/*.c))
FANOUT_LIBRARIES = $(BUILD)/libexample.a $(BUILD)/libtpool.a

all: $(BUILD)/fanout

$(BUILD)/fanout: $(FANOUT_OBJECTS) $(FANOUT_LIBRARIES)
	$(LINK)
