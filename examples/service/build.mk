# The example services. Each is built only if pkg-config finds the libraries that it uses.
PKG_CONFIG ?= pkg-config

SERVICE_PACKAGES := libmicrohttpd libcurl jansson sqlite3 gnutls
SERVICE_FOUND := $(shell for name in $(SERVICE_PACKAGES); do \
	$(PKG_CONFIG) --exists $$name 2>/dev/null && echo $$name; done)
SERVICES_BUILT :=
SERVICES_SKIPPED :=

$(call objects,$(wildcard $(addsuffix /*.c,examples/service examples/longpoll examples/relay))): \
	ALL_CPPFLAGS += $(shell $(PKG_CONFIG) --cflags $(SERVICE_FOUND))

# $(call service,PROGRAM,SOURCES,PACKAGES)
define service
ifeq ($(filter-out $(SERVICE_FOUND),$(3)),)
SERVICES_BUILT += $(BUILD)/$(1)
$(BUILD)/$(1): $(call objects,$(2:%=examples/%.c)) $(BUILD)/libexample.a $(BUILD)/libtpool.a
	$$(LINK) $$(shell $$(PKG_CONFIG) --libs $(3))
else
SERVICES_SKIPPED += $(1)
endif
endef

$(eval $(call service,longpoll-server,longpoll/server longpoll/configs longpoll/parking \
	longpoll/protocol service/http_server service/json service/must,libmicrohttpd jansson gnutls))
$(eval $(call service,longpoll-client,longpoll/client longpoll/poller longpoll/protocol \
	service/http_client service/json service/must,libcurl jansson))
$(eval $(call service,relay,relay/main relay/forward relay/record relay/store relay/database \
	service/http_server service/http_client service/json service/must,libmicrohttpd libcurl \
	jansson sqlite3))

.PHONY: services
all: services
services: $(SERVICES_BUILT)
ifneq ($(SERVICES_SKIPPED),)
	@echo 'Skipped $(strip $(SERVICES_SKIPPED)): pkg-config did not find' \
		'$(filter-out $(SERVICE_FOUND),$(SERVICE_PACKAGES)).'
endif
