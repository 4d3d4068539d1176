name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Keep the servers and tools from conda-forge
        uses: actions/cache@v4
        with:
          path: ~/.cache/hubsync
          key: sandbox-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('hubsync/sandbox/programs.py', 'hubsync/sandbox/fetch.py') }}
      - run: .ci/run
