# `make test-systems`: what a Debian machine for x86_64 can try of other systems.

.PHONY: test-systems test-portable test-aarch64 test-musl test-macos
AGAIN := $(MAKE) --no-print-directory $(JOBS)

test-systems:
	@scripts/packages.sh systems
	@scripts/venv.sh
	@scripts/venv.sh cloud
	@scripts/venv.sh zig
	@scripts/cross.sh
	@$(MAKE) --no-print-directory test-portable test-aarch64 test-musl test-macos

# What macOS runs, on Linux.
test-portable:
	@$(AGAIN) BUILD=build/portable PLATFORM=portable all units
	HERMES_EGRESS_BINARY=build/portable/hermes-egress $(VENV)/pytest $(QUICK) tests/portable.py \
	    tests/sandbox/test_backends.py tests/sandbox/test_remote_copy.py -k 'not bwrap and not apptainer'

ARM_ROOT := $(CURDIR)/build/debian-aarch64
ARM_PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(ARM_ROOT) \
                  PKG_CONFIG_LIBDIR=$(ARM_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig pkg-config

test-aarch64: all
	@$(AGAIN) helpers
	@$(AGAIN) BUILD=build/aarch64 CC='aarch64-linux-gnu-gcc --sysroot=$(ARM_ROOT)' \
	    PKG_CONFIG='$(ARM_PKG_CONFIG)' EMULATOR='qemu-aarch64-static -L $(ARM_ROOT)' all units
	@cp build/hermes-egress-helper-x86_64 build/aarch64
	HERMES_EGRESS_BINARY=build/aarch64/hermes-egress scripts/emulate.sh $(VENV)/pytest \
	    tests/proxy/test_main_flow.py tests/proxy/test_scrubbing.py tests/emulated.py \
	    -k 'not container and not installed' # the engine is outside the emulation

# The libraries are not to be had for these two. So their headers are this machine's, and each of
# their names is a stub: the link shows that the system's libc has all the rest.
OWN_ZIG := $(CURDIR)/build/zig-venv/bin/python-zig
FOREIGN  = CPPFLAGS='-idirafter build/foreign' LIBS=build/foreign/stubs.c \
           ZIG=$(OWN_ZIG) NGHTTP2_SOURCE=build/nghttp2 AR='$(OWN_ZIG) ar' LDFLAGS=-w

build/foreign/stubs.c: scripts/foreign.sh Makefile
	@scripts/foreign.sh $(@D) $(LIBRARIES)

test-musl: all build/foreign/stubs.c
	@rm -f build/musl/hermes-egress-bridge
	@$(AGAIN) BUILD=build/musl CC='$(OWN_ZIG) cc -target x86_64-linux-musl' $(FOREIGN) \
	    build/musl/hermes-egress build/musl/hermes-egress-bridge build/musl/hermes-egress-helper-x86_64
	@cp build/hermes-egress build/musl/hermes-egress-of-glibc
	@cp build/hermes-egress-bridge build/musl
	HERMES_EGRESS_BINARY=build/musl/hermes-egress-of-glibc $(VENV)/pytest \
	    tests/sandbox/test_backends.py tests/sandbox/test_remote_copy.py -k 'ssh or bwrap-'

test-macos: build/foreign/stubs.c
	@$(AGAIN) BUILD=build/macos CC='$(OWN_ZIG) cc -target aarch64-macos' $(FOREIGN) \
	    build/macos/hermes-egress build/macos/hermes-egress-bridge helpers
