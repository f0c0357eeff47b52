#!/bin/sh
# build-linux.sh PLATFORM: builds and tests the addon inside the release workflow's container.
set -eu

case $1 in
*-gnu)
  # An addon loads on the glibc that it was linked with, and on later ones.
  test "$(getconf GNU_LIBC_VERSION)" = 'glibc 2.28'
  dnf install --assumeyes gcc git procps-ng
  # The workflow mounts the runner's Node here. The Alpine image has its own.
  PATH=/opt/node/bin:$PATH
  ;;
*-musl)
  apk add build-base curl git procps
  # Rust links musl statically by default, and then cannot make a shared library.
  export RUSTFLAGS=-Ctarget-feature=-crt-static
  ;;
esac

curl --proto '=https' --fail --silent --show-error --output /tmp/rustup.sh https://sh.rustup.rs
sh /tmp/rustup.sh -y --profile minimal --no-modify-path
PATH=$HOME/.cargo/bin:$PATH

npm run build
npm run test:rust
npm run test:node
