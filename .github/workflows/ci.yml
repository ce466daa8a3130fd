name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      # scripts/tools.sh installs the tests' real peers with it.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba

      # Ubuntu restricts them, and the bubblewrap and network tests make their own.
      - name: Permit user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      # Some tests need root, which git would not let read another user's checkout.
      - name: Test and lint
        run: |
          sudo chown -R root .
          sudo env "PATH=$RUNNER_TEMP/bin:/usr/sbin:$PATH" .ci/run

      - name: Give the checkout back
        if: always()
        run: sudo chown -R "$USER" .

  # The runners have no Docker, so this runs the proxy's main flows.
  macos:
    runs-on: macos-15
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install the libraries
        run: |
          brew install pkgconf openssl@3 libevent libyaml cjson libsodium libnghttp2 zstd hiredis \
              cmocka zig nghttp2
          brew unpack --destdir "$RUNNER_TEMP" libnghttp2

      - name: Build and test
        run: |
          make -j3 all units ZIG=zig NGHTTP2_SOURCE="$(echo "$RUNNER_TEMP"/libnghttp2-*)"
          scripts/venv.sh
          HERMES_EGRESS_BINARY=build/hermes-egress build/venv/bin/pytest \
              tests/proxy/test_main_flow.py tests/credentials/test_swap.py
