# A tag such as v0.1.0 makes a draft release with a binary for each system. A person publishes it.
name: Release

on:
  push:
    tags: ["v[0-9]+.*"]

permissions:
  contents: write

jobs:
  draft:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: taiki-e/create-gh-release-action@v1
        with:
          draft: true
          token: ${{ secrets.GITHUB_TOKEN }}

  binary:
    needs: draft
    strategy:
      fail-fast: false
      matrix:
        include:
          # A Linux binary needs a glibc as new as the one that built it.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: windows-2022, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    defaults:
      run: { shell: bash }
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo build --release --locked --package purser-cli --target "$TARGET"
      - name: Deploy to the sandbox
        env:
          PURSER_HOME: ${{ runner.temp }}/purser
          PURSER_IMAGE_CHECK: "off"
          PURSER_SANDBOX_CONTAINERS: "off"
        run: |
          purser="target/$TARGET/release/purser"
          "$purser" up examples/hello.json --yes
          "$purser" down hello --yes --accept-risk data-loss
      - uses: taiki-e/upload-rust-binary-action@v1
        with:
          bin: purser
          package: purser-cli
          target: ${{ matrix.target }}
          locked: true
          checksum: sha256
          include: README.md,LICENSE-MIT,LICENSE-APACHE
          token: ${{ secrets.GITHUB_TOKEN }}
