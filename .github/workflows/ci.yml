name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      # The runner has Chrome, and Ubuntu's own Chromium is a snap.
      CHROMIUM: google-chrome
    steps:
      - uses: actions/checkout@v4
        with:
          # The install check clones this checkout, and cargo can't fetch from a shallow one.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the toolchain that rust-toolchain.toml names
        run: rustup toolchain install
      - run: .ci/run
