# Windows Node, Bun and git under Wine.

# Debian 13's Wine 10, with that release's glibc. Debian 12's Wine lacks calls that Rust and Node make.
install_wine() {
  unpack_debian trixie wine64 libwine libc6 libz-mingw-w64
  local libraries=$PWD/usr/lib/x86_64-linux-gnu program
  for program in wine64 wineserver64; do
    patchelf --set-interpreter "$libraries/ld-linux-x86-64.so.2" "usr/lib/wine/$program"
    patchelf --force-rpath --set-rpath "$libraries" "usr/lib/wine/$program"
  done
  ln -sf wineserver64 usr/lib/wine/wineserver
  # The server looks for its data one folder deeper than the package has it.
  ln -s . usr/share/wine/wine
  # The package's set-up would do this: Wine loads only libraries that carry its mark.
  cp usr/x86_64-w64-mingw32/lib/zlib1.dll "$libraries/wine/x86_64-windows/"
  printf 'Wine builtin DLL\0' | dd of="$libraries/wine/x86_64-windows/zlib1.dll" bs=1 seek=64 conv=notrunc status=none
}

# Git's own Windows port, from Debian's source. It has no https, and no scripts such as `git submodule`.
install_windows_git() {
  debian deb-src bookworm source --download-only git
  mkdir source
  tar --extract --file git_*.orig.tar.xz --directory source --strip-components=1
  sed -i -E 's/<(NTSecAPI|Psapi|tlHelp32).h>/\L&/' source/{wrapper.c,compat/win32/trace2*.c}
  local cross=x86_64-w64-mingw32 name
  make --silent --jobs "$(nproc)" --directory source git.exe uname_S=MINGW uname_R=3.0 MSYSTEM=MINGW64 \
    CC=$cross-gcc AR=$cross-ar RC="$cross-windres -O coff" CFLAGS=-O1 LDFLAGS='-static -s' \
    NO_{OPENSSL,CURL,EXPAT,GETTEXT,ICONV,TCLTK,PERL,PYTHON}=1 USE_LIBPCRE= USE_NED_ALLOCATOR= HAVE_LIBCHARSET_H=
  mkdir -p mingw64/{bin,libexec/git-core,share/git-core/templates/{hooks,info}}
  for name in git git-upload-pack git-receive-pack; do cp source/git.exe "mingw64/bin/$name.exe"; done
  rm -r source git_*
}

# The development dependencies as Windows gets them, which include bun.exe.
install_windows_modules() {
  cp "$checkout"/package{,-lock}.json .
  npm ci --silent --ignore-scripts --os=win32 --cpu=x64
}

windows_path() {
  echo "Z:${1//\//\\}"
}

set_up_wine() {
  apt_install patchelf libunwind8 libz-mingw-w64-dev gcc-mingw-w64-x86-64-win32 make
  cached wine install_wine
  cached windows-git install_windows_git
  cached windows-node conda --platform win-64 nodejs=22
  # Git runs hooks and its local transport through sh.
  CONDA_OVERRIDE_WIN=10 cached windows-shell conda --platform win-64 m2-bash
  windows_modules=windows-modules-$(sha256sum "$checkout/package-lock.json" | cut -c -12)
  cached "$windows_modules" install_windows_modules

  local folder
  export WINEPATH=
  for folder in windows-git/mingw64/bin windows-node/env windows-shell/env/Library/usr/bin; do
    WINEPATH+="$(windows_path "$tools/$folder");"
  done
  export WINEPREFIX=$tools/wine-prefix WINEDEBUG=${WINEDEBUG:--all} LC_ALL=C.UTF-8
  export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
  cached wine-prefix wine wineboot --init
}

# wine PROGRAM ARGUMENT...: the output goes through a file, since Windows Node cannot write to a Unix pipe.
wine() {
  local log
  log=$(mktemp)
  # Debian's Wine has no preloader to reserve Windows' addresses, and now and then a randomized heap lands on them.
  setarch --addr-no-randomize "$tools/wine/usr/lib/wine/wine64" "$@" </dev/null &>"$log" &
  local pid=$!
  tail --lines=+1 --follow --sleep-interval=0.2 --pid=$pid "$log"
  rm "$log"
  wait $pid
}
