# `make` builds; `make demo`, `check`, `test` and `lint` first install what they need.

VERSION := 0.1.0
BUILD   ?= build
JOBS    := -j$(shell getconf _NPROCESSORS_ONLN)

# What the compiler builds for, such as aarch64-linux-gnu. PLATFORM chooses between the files that
# end in _linux.c and in _portable.c.
TARGET     := $(shell $(CC) -dumpmachine)
FOR_MACOS  := $(findstring darwin,$(TARGET))$(findstring macos,$(TARGET))
PLATFORM   ?= $(if $(FOR_MACOS),portable,linux)
PKG_CONFIG ?= pkg-config

LIBRARIES := openssl libevent_core yaml-0.1 libcjson libsodium libnghttp2 zlib libzstd sqlite3 \
             hiredis $(if $(filter linux,$(PLATFORM)),libseccomp)

CFLAGS    ?= -O2 -g
WARNINGS  := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
             -Wmissing-prototypes -Wvla $(if $(filter true,$(CI)),-Werror)
HARDENING := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fPIE
LINKING   := -Wl,-z,relro,-z,now,-z,noexecstack -Wl,--as-needed
STANDARD  := -std=c11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -I.
ifdef FOR_MACOS
STANDARD  += -D_DARWIN_C_SOURCE -include base/macos_names.h
LINKING   := -Wl,-dead_strip_dylibs
else
HARDENING += -fstack-clash-protection $(if $(filter x86_64%,$(TARGET)),-fcf-protection)
endif

# clang warns of a variable that is there only for its cleanup, of fields that are left zero, and of
# a text in a table that takes two lines.
ifneq ($(findstring __clang__,$(shell $(CC) -E -dM -x c /dev/null)),)
WARNINGS  += -Wno-unused-variable -Wno-missing-field-initializers -Wno-string-concatenation
endif

LANGUAGE   = $(STANDARD) \
             $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags $(LIBRARIES)))
COMPILE    = $(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LIBS       = $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -pthread $(if $(FOR_MACOS),-liconv)

# From the top down: a folder includes only from itself and from those after it.
LAYERS  := cli $(addprefix cli/,commands agents launcher policy copies doctor hermes setup audit common output) \
           $(addprefix sandbox-glue/,docker_wrapper agents backends engine copy launch workspace helper link) \
           $(addprefix proxy/,supervisor worker ledger loader ipc confine relay content meter policy http net) \
           ca tokens/store tokens/kinds tokens/sources tokens config state base
MAINS   := cli/main.c sandbox-glue/link/bridge_main.c
SOURCES := $(filter-out $(MAINS) sandbox-glue/helper/% %_linux.c %_portable.c, \
                        $(wildcard $(LAYERS:%=%/*.c))) $(wildcard $(LAYERS:%=%/*_$(PLATFORM).c))
UNITS   := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
C_FILES := $(wildcard $(LAYERS:%=%/*.[ch]) tests/unit/*.[ch] tests/fuzz/*.[ch] \
                      tests/programs/*.c bench/*.[ch] packaging/*.[ch])
ADAPTERS := $(wildcard cloud/*.py)
VENV    := build/venv/bin

.PHONY: all libraries sanitized units check test test-agents test-kubernetes test-cloud test-upgrade picture demo lint prices format clean
.SECONDARY:

PROGRAMS := $(BUILD)/hermes-egress $(BUILD)/hermes-egress-bridge

all: $(PROGRAMS) $(BUILD)/hermes-egress-docker $(ADAPTERS:%=$(BUILD)/%)

libraries:
	@$(PKG_CONFIG) --exists $(LIBRARIES) || { \
	    echo "Libraries are missing. On Debian or Ubuntu: scripts/packages.sh build"; \
	    $(PKG_CONFIG) --print-errors --short-errors --exists $(LIBRARIES); exit 1; }

$(BUILD)/%.o: %.c Makefile | libraries
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(COMPILE) $(SANITIZE) -c -o $@ $<

# The files that the assembler includes.
$(BUILD)/proxy/meter/prices.o: proxy/meter/prices.txt
$(BUILD)/proxy/ledger/redis.o: proxy/ledger/redis.lua

$(BUILD)/libegress.a: $(SOURCES:%.c=$(BUILD)/%.o)
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/hermes-egress: $(BUILD)/cli/main.o
$(BUILD)/hermes-egress-bridge: $(BUILD)/sandbox-glue/link/bridge_main.o

$(PROGRAMS): $(BUILD)/libegress.a
	@echo "  LD  $@"
	@$(CC) $(CFLAGS) $(SANITIZE) -pie $(LINKING) $(LDFLAGS) -o $@ $(filter %.o,$^) $< $(LIBS)

$(BUILD)/hermes-egress-docker: | $(BUILD)/hermes-egress
	@ln -sf hermes-egress $@

$(BUILD)/cloud/%.py: cloud/%.py
	@mkdir -p $(@D)
	@cp $< $@

$(BUILD)/tests/unit/test_%: $(BUILD)/tests/unit/test_%.o $(BUILD)/libegress.a
	@$(CC) $(CFLAGS) $(SANITIZE) -pie $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

SANITIZED := BUILD=build/sanitized CFLAGS='-O1 -g -fno-omit-frame-pointer -U_FORTIFY_SOURCE' \
             SANITIZE='-fsanitize=address,undefined -fno-sanitize-recover=all'

# ASan cannot run under seccomp. This build is confined as the release is, and traps on undefined
# behaviour, which needs no library and no system call.
CHECKED := BUILD=build/checked CFLAGS='-O1 -g' \
           SANITIZE='-fsanitize=undefined -fsanitize-undefined-trap-on-error'

sanitized:
	@$(MAKE) --no-print-directory $(SANITIZED) all

units: $(UNITS)
	@set -e; for unit in $(UNITS); do $(EMULATOR) $$unit; done

# The main flows, for a quick look after each change. None of them needs a container.
QUICK := $(addprefix tests/,proxy/test_main_flow.py proxy/test_policy.py proxy/test_messages.py \
           proxy/test_scrubbing.py proxy/test_websocket.py proxy/test_h2_pairings.py \
           credentials/test_swap.py credentials/test_tokens.py credentials/test_oauth.py \
           cli/test_commands.py cli/test_config.py cli/test_setup.py packaging/test_manual.py)

# With those, what the checked build runs.
CONFINED := $(addprefix tests/,proxy/test_confinement.py proxy/test_broker.py proxy/test_parent.py \
              proxy/test_tunnels.py proxy/test_malformed.py proxy/test_socks.py spend/test_meter.py \
              policy/test_git_rule.py policy/test_provider_fetch.py sandbox/test_stream_link.py)

check:
	@scripts/packages.sh test
	@scripts/venv.sh
	@$(MAKE) --no-print-directory $(JOBS) all units
	HERMES_EGRESS_BINARY=build/hermes-egress $(VENV)/pytest -q $(QUICK)

test:
	@scripts/packages.sh test
	@scripts/venv.sh
	@scripts/venv.sh hermes
	@scripts/venv.sh cloud
	@scripts/tools.sh
	@$(MAKE) --no-print-directory $(JOBS) all bench-tools units
	@$(MAKE) --no-print-directory $(JOBS) $(SANITIZED) all units
	HERMES_EGRESS_BINARY=build/hermes-egress $(VENV)/pytest -m '(not launching or heavy or memory) and not agents'
	HERMES_EGRESS_BINARY=build/sanitized/hermes-egress $(VENV)/pytest
	@$(MAKE) --no-print-directory $(JOBS) $(CHECKED) all
	HERMES_EGRESS_BINARY=build/checked/hermes-egress $(VENV)/pytest $(QUICK) $(CONFINED)

# Real coding agents, whose packages take 1.5 GB.
test-agents:
	@scripts/packages.sh test
	@scripts/venv.sh
	@scripts/venv.sh hermes
	@scripts/venv.sh agents
	@$(MAKE) --no-print-directory $(JOBS) all
	HERMES_EGRESS_BINARY=build/hermes-egress $(VENV)/pytest -n 2 -m agents

# A real cluster in namespaces of its own. Needs root, and containerd, which comes with Docker.
test-kubernetes:
	@scripts/packages.sh cluster
	@scripts/venv.sh
	@scripts/tools.sh kubernetes
	@$(MAKE) --no-print-directory $(JOBS) all
	HERMES_EGRESS_BINARY=build/hermes-egress $(VENV)/pytest -n0 tests/cluster.py

# The backends' contract, on your own account and at your cost.
test-cloud: all
	$(if $(CLOUD),,$(error Add CLOUD=modal, daytona or vercel_sandbox))
	@scripts/venv.sh
	@scripts/venv.sh cloud
	HERMES_EGRESS_CLOUD=$(CLOUD) HERMES_EGRESS_BINARY=build/hermes-egress $(VENV)/pytest -n0 \
	    --timeout 900 -k $(CLOUD) tests/sandbox/test_backends.py tests/sandbox/test_remote_copy.py

# Needs an earlier `make test-agents`.
picture: all
	$(VENV)/pytest -n0 tests/picture.py

# Needs the repository's history, and an earlier `make test`.
RELEASED := dc7e92d
test-upgrade: all
	@mkdir -p build/$(RELEASED)
	@git archive $(RELEASED) | tar -x -C build/$(RELEASED)
	@$(MAKE) --no-print-directory $(JOBS) -C build/$(RELEASED) all
	HERMES_EGRESS_RELEASED=build/$(RELEASED)/build/hermes-egress $(VENV)/pytest tests/upgrade.py

demo:
	@scripts/packages.sh demo
	@$(MAKE) --no-print-directory $(JOBS) all
	@python3 demo/demo.py $(BUILD)/hermes-egress

lint:
	@scripts/packages.sh lint
	@scripts/venv.sh
	@scripts/venv.sh cloud
	@scripts/check-files.sh
	@scripts/check-secrets.sh $(LAYERS)
	@scripts/check-includes.sh $(LAYERS)
	@clang-format --dry-run -Werror $(C_FILES)
	@printf '%s\n' $(filter %.c,$(C_FILES)) | \
	    xargs -P $(JOBS:-j%=%) -I {} clang-tidy --quiet {} -- $(LANGUAGE) -fno-caret-diagnostics
	$(VENV)/ruff check .
	$(VENV)/ruff format --check .
	$(VENV)/mypy demo bench scripts
	$(VENV)/mypy --python-executable build/cloud-venv/bin/python cloud
	shellcheck .ci/run scripts/*.sh deploy/*.sh packaging/*.sh packaging/*.bash

# Renews the table of prices from the release of genai-prices in tests/requirements.txt.
prices:
	@scripts/venv.sh
	$(VENV)/python scripts/prices.py

format:
	@clang-format -i $(C_FILES)
	$(VENV)/ruff format .

clean:
	rm -rf build

include sandbox-glue/helper/helper.mk
include tests/systems.mk
include tests/fuzz/fuzz.mk
include tests/coverage.mk
include bench/bench.mk
include deploy/deploy.mk
include packaging/packaging.mk

-include $(patsubst %.c,$(BUILD)/%.d,$(filter %.c,$(C_FILES))) $(HELPER:%.c=$(BUILD)/helper/%.d)
