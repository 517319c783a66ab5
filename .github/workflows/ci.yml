name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    # Ubuntu has no package of chromium-headless-shell, so the check runs on Debian.
    container:
      image: python:3.11-bookworm
      options: --init --shm-size=1g
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: .ci/run
