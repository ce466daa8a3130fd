# The helper runs inside any image, so it is for Linux, is static, uses libc and nghttp2 alone, and
# is never sanitized. docs/install.md explains ZIG and NGHTTP2_SOURCE.

HELPER := $(wildcard sandbox-glue/helper/*.c) proxy/net/descriptors.c proxy/net/packets_linux.c \
          base/platform_common.c base/platform_linux.c base/thread.c \
          $(addprefix sandbox-glue/link/,listener_holder.c loopback_listeners.c mux.c mux_stream.c \
                                         control_messages.c folder_sync_send.c folder_sync_receive.c)
MACHINES := x86_64 aarch64

ifdef NGHTTP2_SOURCE
NGHTTP2_HEADERS := -isystem $(NGHTTP2_SOURCE)/lib/includes
NGHTTP2 := -w $(NGHTTP2_HEADERS) -DHAVE_ARPA_INET_H -DHAVE_NETINET_IN_H -DHAVE_TIME_H \
           -DHAVE_CLOCK_GETTIME -DHAVE_DECL_CLOCK_MONOTONIC $(wildcard $(NGHTTP2_SOURCE)/lib/*.c)
else
NGHTTP2 = $(shell $(PKG_CONFIG) --static --libs libnghttp2)
endif

NO_STATIC_LIBRARY := echo "The helper needs a static libc and libnghttp2. Fedora has the first in" \
    "glibc-static, and Alpine the second in nghttp2-static. Otherwise unpack a release of nghttp2," \
    "and run make with NGHTTP2_SOURCE=ITS-FOLDER." >&2; exit 1

.PHONY: helpers
helpers: $(MACHINES:%=$(BUILD)/hermes-egress-helper-%)

all: $(if $(FOR_MACOS),helpers,$(BUILD)/hermes-egress-helper)

$(BUILD)/helper/%.o: %.c Makefile
	@mkdir -p $(@D)
	@$(COMPILE) $(NGHTTP2_HEADERS) -c -o $@ $<

$(BUILD)/hermes-egress-helper: $(HELPER:%.c=$(BUILD)/helper/%.o)
	@echo "  LD  $@"
	@$(CC) -O2 -fPIE -static-pie -s $(LINKING) -o $@ $^ $(NGHTTP2) -pthread || { $(NO_STATIC_LIBRARY); }

# For sandboxes on another kind of machine.
$(MACHINES:%=$(BUILD)/hermes-egress-helper-%): $(BUILD)/hermes-egress-helper-%: \
    $(HELPER) $(wildcard $(addsuffix *.h,$(sort $(dir $(HELPER)))))
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(if $(ZIG),$(ZIG) cc -target $*-linux-musl,$*-linux-gnu-gcc) -std=c11 -D_GNU_SOURCE -I. -O2 \
	    -fstack-protector-strong -static -s -o $@ $(HELPER) \
	    $(if $(NGHTTP2_SOURCE),$(NGHTTP2),-Lbuild/debian-$*/usr/lib/$*-linux-gnu -lnghttp2) -pthread || { \
	    echo 'On Debian or Ubuntu, run scripts/cross.sh first. Elsewhere set ZIG and' \
	         'NGHTTP2_SOURCE; see "Other systems" in docs/install.md.' >&2; exit 1; }
