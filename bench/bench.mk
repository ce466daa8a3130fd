# `make bench`, `make bench-copies`, `make growth` and `make soak`. The C tools are built on our own library.

BENCH_TOOLS := $(BUILD)/bench/load $(BUILD)/bench/upstream

.PHONY: bench bench-copies bench-tools growth soak

$(BUILD)/bench/load: $(BUILD)/bench/load_request.o

$(BENCH_TOOLS): %: %.o $(BUILD)/bench/talk.o $(BUILD)/bench/turn.o $(BUILD)/libegress.a
	@$(CC) $(CFLAGS) $(SANITIZE) -pie $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBS)

bench-tools: all $(BENCH_TOOLS)

bench:
	@scripts/packages.sh bench
	@scripts/venv.sh bench
	@$(MAKE) --no-print-directory $(JOBS) bench-tools
	@PYTHONPATH=demo python3 bench/bench.py $(BUILD) $(BENCH)

growth:
	@scripts/packages.sh demo
	@$(MAKE) --no-print-directory $(JOBS) bench-tools
	@PYTHONPATH=demo python3 bench/growth.py $(BUILD)

bench-copies:
	@scripts/packages.sh test
	@$(MAKE) --no-print-directory $(JOBS) bench-tools
	@PYTHONPATH=demo python3 bench/copies.py $(BUILD) $(BENCH)

soak:
	@scripts/packages.sh demo
	@$(MAKE) --no-print-directory $(JOBS) bench-tools
	@PYTHONPATH=demo python3 bench/soak.py $(BUILD) $(SOAK)
