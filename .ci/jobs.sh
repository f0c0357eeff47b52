# For the scripts beside it: a scratch folder, tools from conda-forge, and jobs that run side by side.
scratch=$(mktemp -d)
chmod 755 "$scratch"
declare -A running=()
trap 'kill "${running[@]}" 2>/dev/null || :; rm -rf "$scratch"' EXIT

# install NAME PACKAGE...: puts the packages' programs in $scratch/NAME/bin.
install() {
  micromamba create --quiet --yes --always-copy --prefix "$scratch/$1" --channel conda-forge "${@:2}"
}

# start NAME COMMAND...: runs it in the background, and keeps its output for `finish`.
start() {
  "${@:2}" >"$scratch/$1.log" 2>&1 &
  running[$1]=$!
}

# Waits for every job and prints its output. Fails if any has failed.
finish() {
  local name failed=0
  for name in "${!running[@]}"; do
    wait "${running[$name]}" || { failed=1; echo "Failed: $name" >&2; }
    cat "$scratch/$name.log"
  done
  running=()
  return $failed
}
