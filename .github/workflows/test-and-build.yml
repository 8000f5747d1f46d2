name: Test and build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test-and-build:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          # A Linux build needs at least the glibc of the system that built it, so this is an old one.
          - { platform: linux-x86_64, runner: ubuntu-22.04, program: dist/ShapeBM }
          - { platform: windows-x86_64, runner: windows-latest, program: dist/ShapeBM }
          - { platform: macos-arm64, runner: macos-latest, program: dist/ShapeBM.app/Contents/MacOS }
    defaults:
      run:
        shell: bash
    steps:
      - name: Keep line ends as they are
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip

      - name: Install system packages and the CPU build of torch
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes xvfb xdotool openbox
          make system-libraries PYTHON=python
          python -m pip install torch --index-url https://download.pytorch.org/whl/cpu
      - name: Install ShapeBM
        run: python -m pip install --editable ".[dev]"

      - name: Lint
        if: runner.os == 'Linux'
        run: |
          ruff check .
          ruff format --check .
          mypy
          lint-imports
      - name: Run the quick tests
        run: python -m pytest --numprocesses auto --dist worksteal -m "not slow"

      - name: Build the standalone program
        run: python -m PyInstaller --noconfirm app/standalone/shapebm.spec
      - name: Test the standalone program
        env:
          SHAPEBM_TEST_STANDALONE: ${{ matrix.program }}
        run: python -m pytest tests/standalone

      # An artifact would lose symbolic links and permissions, so it is packed first.
      - name: Pack it
        run: |
          case "$RUNNER_OS" in
            Linux) tar -C dist -czf ShapeBM.tar.gz ShapeBM ;;
            Windows) 7z a ShapeBM.zip ./dist/ShapeBM ;;
            macOS) ditto -c -k --keepParent dist/ShapeBM.app ShapeBM.zip ;;
          esac
      - uses: actions/upload-artifact@v4
        with:
          name: ShapeBM-${{ matrix.platform }}
          path: |
            ShapeBM.tar.gz
            ShapeBM.zip
          if-no-files-found: error
          compression-level: 0
