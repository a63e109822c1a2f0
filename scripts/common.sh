# shellcheck shell=bash
# Sourced by the other scripts: moves to the project's root, installs packages, and builds.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

fail() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs what is missing from the named groups of scripts/packages.txt.
install_packages() {
  local group package missing=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu: see that the equivalents of scripts/packages.txt are installed." >&2
    return
  fi
  for group in "$@"; do
    while read -r package; do
      [[ $package == linux-perf ]] && package=$(perf_package)
      # Until version 2.44, gold is part of binutils.
      [[ $package == binutils-gold ]] && command -v ld.gold >/dev/null && continue
      dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null ||
        missing+=("$package")
    done < <(awk -v group="$group:" '$1 == group { for (i = 2; i <= NF; i++) print $i }' scripts/packages.txt)
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2
}

perf_package() {
  if grep -q '^ID=ubuntu' /etc/os-release; then echo linux-tools-generic; else echo linux-perf; fi
}

# build DIRECTORY TARGET [CMAKE_OPTION...]. One translation unit per component is several times quicker.
build() {
  local directory=$1 target=$2 first_time=()
  shift 2
  [[ -f $directory/CMakeCache.txt ]] || first_time=(-G Ninja -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0)
  cmake -S . -B "$directory" --log-level=WARNING "${first_time[@]}" "$@" >&2
  cmake --build "$directory" --parallel "$(nproc)" --target "$target" >&2
}
