# Each tests/fuzz/fuzz_NAME.c is a target, and tests/fuzz/NAME.seeds holds its inputs.

FUZZ_NAMES   := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ         ?= $(FUZZ_NAMES)
FUZZ_SECONDS ?= 600
FUZZ_CC      ?= clang-14

FUZZED = BUILD=build/fuzz CC='$(FUZZ_CC)' \
         CFLAGS='-O1 -g -fno-omit-frame-pointer -U_FORTIFY_SOURCE' \
         SANITIZE='-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'
FUZZ_PARTS = $(BUILD)/tests/fuzz/fuzz_%.o $(BUILD)/tests/fuzz/fuzz.o $(BUILD)/libegress.a

.PHONY: fuzz fuzzers replay

# The target hands out upstreams in the pool's place, so nothing is dialled.
$(BUILD)/tests/fuzz/fuzz_exchange $(BUILD)/tests/fuzz/replay_exchange: \
    WRAPPED := -Wl,--wrap=pool_request

# The target does the slow work itself, so nothing is resolved, dialled or written.
$(BUILD)/tests/fuzz/fuzz_supervisor $(BUILD)/tests/fuzz/replay_supervisor: \
    WRAPPED := -Wl,--wrap=job_start,--wrap=job_cancel,--wrap=lookup_resolve,--wrap=dial_start \
               -Wl,--wrap=ledger_queue_add,--wrap=audit_log_write,--wrap=audit_log_write_soon \
               -Wl,--wrap=notice_leave

# The target acts whenever the bridge would wait, and stands in for its clock and standard streams.
$(BUILD)/tests/fuzz/fuzz_stream $(BUILD)/tests/fuzz/replay_stream: \
    WRAPPED := -Wl,--wrap=poll,--wrap=clock_steady,--wrap=dup

$(FUZZ_NAMES:%=$(BUILD)/tests/fuzz/fuzz_%): $(BUILD)/tests/fuzz/fuzz_%: $(FUZZ_PARTS)
	@$(CC) $(CFLAGS) $(SANITIZE) -fsanitize=fuzzer -pie $(WRAPPED) $(LDFLAGS) -o $@ $^ $(LIBS)

$(FUZZ_NAMES:%=$(BUILD)/tests/fuzz/replay_%): $(BUILD)/tests/fuzz/replay_%: \
    $(BUILD)/tests/fuzz/replay.o $(FUZZ_PARTS)
	@$(CC) $(CFLAGS) $(SANITIZE) -pie $(WRAPPED) $(LDFLAGS) -o $@ $^ $(LIBS)

replay: $(FUZZ:%=replay-%)

replay-%: $(BUILD)/tests/fuzz/replay_%
	@$< tests/fuzz/$*.seeds

ifdef SANITIZE
units: replay
endif

fuzzers:
	@$(MAKE) --no-print-directory $(JOBS) $(FUZZED) $(FUZZ:%=build/fuzz/tests/fuzz/fuzz_%)

fuzz:
	@scripts/packages.sh fuzz
	@$(MAKE) --no-print-directory fuzzers
	@status=0; for name in $(FUZZ); do \
	    scripts/fuzz.sh build/fuzz/tests/fuzz/fuzz_$$name tests/fuzz/$$name.seeds \
	        build/fuzz/runs/$$name -max_total_time=$(FUZZ_SECONDS) || status=1; \
	done; exit $$status
