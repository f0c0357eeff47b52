# Fetches the tools for other platforms, each once, into a cache that outlives the checkout.
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
checkout=$(realpath "$here/../..")
tools=${GITKEEL_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/gitkeel-tools}
mkdir -p "$tools"

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# cached NAME COMMAND...: has the command fill the folder $tools/NAME, from within it, unless it already has.
# A changed recipe needs a new NAME.
cached() (
  exec 9>"$tools/$1.lock"
  flock 9
  [ ! -e "$tools/$1.done" ] || exit 0
  rm -rf "${tools:?}/$1"
  mkdir "$tools/$1"
  cd "$tools/$1"
  "${@:2}" >&2 9>&-
  touch "$tools/$1.done"
)

# conda ARGUMENT...: installs packages from conda-forge in ./env.
conda() {
  micromamba create --quiet --yes --prefix "$PWD/env" --channel conda-forge "$@"
}

# apt_install PACKAGE...: installs on this machine what it lacks.
apt_install() (
  exec 9>"$tools/apt.lock"
  flock 9
  dpkg --status "$@" &>/dev/null && exit
  as_root apt-get update -qq
  as_root apt-get install -y -qq --no-install-recommends "$@" >/dev/null
)

# debian deb|deb-src SUITE ARGUMENT...: runs apt-get on a Debian release of its own, from this machine's mirror.
debian() {
  local state=$PWD/apt
  mkdir -p "$state"/{lists/partial,cache,sources}
  sed "/^$/q; s/^Types:.*/Types: $1/; s/^Suites:.*/Suites: $2/" /etc/apt/sources.list.d/debian.sources >"$state/sources/debian.sources"
  local apt=(apt-get -qq -o "APT::Sandbox::User=$(id -un)" -o Dir::Etc::SourceList=/dev/null
    -o "Dir::Etc::SourceParts=$state/sources" -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state/cache")
  "${apt[@]}" update
  "${apt[@]}" "${@:3}"
  rm -r "$state"
}

# unpack_debian SUITE PACKAGE...: unpacks packages here, so that none of their set-up touches this machine.
unpack_debian() {
  debian deb "$1" download "${@:2}"
  local package
  for package in *.deb; do
    dpkg --extract "$package" .
    rm "$package"
  done
}
