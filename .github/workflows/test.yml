name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    # This image has Chromium, jq, ip and ssh-keygen.
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.15"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - name: Install the programs that the tests use
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap git-crypt git-lfs redis-server strace
          go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
      - name: Allow the user namespaces that bubblewrap, Chromium and unshare need
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test
        env:
          FORBID_SKIPS: 1
