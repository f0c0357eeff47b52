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

# Waits for every job and prints its output. Those that failed come last, where the end of a log shows them.
finish() {
  local name failed=()
  for name in "${!running[@]}"; do
    if wait "${running[$name]}"; then cat "$scratch/$name.log"; else failed+=("$name"); fi
  done
  running=()
  for name in "${failed[@]}"; do
    cat "$scratch/$name.log"
    echo "Failed: $name" >&2
  done
  [ ${#failed[@]} = 0 ]
}
