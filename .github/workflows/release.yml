# Builds and tests the addon on each platform. A tag also publishes.
name: release

on:
  push:
    tags: ['v*']
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        libc: [gnu, musl]
        include:
          # Debian 11 has glibc 2.31. The tests need a newer git than it has.
          - libc: gnu
            builder: node:20-bullseye
            prepare: 'true'
            tester: node:20-bookworm
            tools: apt-get update && apt-get install -y procps
          - libc: musl
            builder: node:20-alpine
            prepare: apk add build-base curl && export RUSTFLAGS=-Ctarget-feature=-crt-static
            tester: node:20-alpine
            tools: apk add bash coreutils findutils git grep procps sed util-linux
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - name: Build
        run: >
          docker run --rm -v "$PWD:/src" -w /src ${{ matrix.builder }} sh -c
          '${{ matrix.prepare }} && curl -sSf https://sh.rustup.rs | sh -s -- -y --profile minimal && . ~/.cargo/env && npm run build'
      - name: Test
        run: docker run --rm --init -v "$PWD:/src" -w /src ${{ matrix.tester }} sh -c '${{ matrix.tools }} && npm run test:node'
      - uses: actions/upload-artifact@v4
        with:
          name: addon-${{ matrix.runner }}-${{ matrix.libc }}
          path: dist/*.node

  desktop:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel, windows-2025, windows-11-arm]
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: rustup toolchain install stable --profile minimal
      - run: npm run build
      - run: npm run test:rust && npm run test:node
      - uses: actions/upload-artifact@v4
        with:
          name: addon-${{ matrix.runner }}
          path: dist/*.node

  publish:
    if: github.ref_type == 'tag'
    needs: [linux, desktop]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/download-artifact@v4
        with:
          path: release/addons
          merge-multiple: true
      - run: npm run build && node npm/stage.mjs release release/addons
      - name: Publish the platforms, then the package that names them
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          for package in release/gitkeel-* release/gitkeel; do npm publish "./$package"; done
