ECHO_PROGRAMS = $(BUILD)/echo-server $(BUILD)/echo-client
ECHO_LIBS = $(BUILD)/libexample.a $(BUILD)/libtpool.a

all: $(ECHO_PROGRAMS)

$(BUILD)/echo-server: $(call objects,$(addprefix examples/echo/,\
		server.c exchange.c lobby.c connection.c)) $(ECHO_LIBS)
	$(LINK)

$(BUILD)/echo-client: $(call objects,examples/echo/client.c) $(ECHO_LIBS)
	$(LINK)

.PHONY: demo
demo: $(ECHO_PROGRAMS)
	@sh examples/echo/demo.sh $(BUILD)
