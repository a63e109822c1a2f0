# shellcheck shell=bash
# Sourced after common.sh by the scripts that fetch parts of other Debian releases.

cache=$(realpath -m "${SPROF_PLATFORMS_CACHE:-build-platforms}")
keyring=/usr/share/keyrings/debian-archive-keyring.gpg

configured_archive() {
  # shellcheck disable=SC2016 # The variable is apt's.
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Component: main' |
    awk '/^(https?|ftp|file):/ && !found++'
}

# The address of Debian's archive, as this machine's apt knows it.
debian_archive() {
  local archive=${SPROF_DEBIAN_ARCHIVE:-$(configured_archive)}
  if [[ -z $archive ]]; then
    as_root apt-get update -qq >&2
    archive=$(configured_archive)
  fi
  [[ -n $archive ]] || fail "apt names no Debian mirror here; set SPROF_DEBIAN_ARCHIVE to the address of one"
  echo "$archive"
}

# use_own_apt_lists deb|deb-src RELEASE moves a subshell to a scratch directory, and sets `options`,
# with which apt knows only that part of the archive and keeps its lists there.
use_own_apt_lists() {
  local archive
  archive=$(debian_archive)
  mkdir -p "$cache"
  scratch=$(mktemp -d "$cache/apt.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch" || exit
  mkdir -p lists/partial empty
  touch status
  echo "$1 [arch=amd64 signed-by=$keyring] $archive $2 main" >sources.list
  options=(-qq -o "Dir::Etc::SourceList=$scratch/sources.list" -o "Dir::Etc::SourceParts=$scratch/empty"
    -o "Dir::State::Lists=$scratch/lists" -o "Dir::State::Status=$scratch/status" -o "Dir::Cache=$scratch"
    -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")
  apt-get "${options[@]}" --error-on=any update
}

# fetch_kernel VERSION RELEASE unpacks that release's kernel as $cache/vmlinuz-VERSION.
fetch_kernel() (
  local image=$cache/vmlinuz-$1 package
  [[ -f $image ]] && return
  echo "Fetching Linux $1 from Debian $2" >&2
  use_own_apt_lists deb "$2"
  package=$(apt-cache "${options[@]}" depends linux-image-amd64 | awk '$1 == "Depends:" { print $2 }')
  [[ $package == "linux-image-$1."* ]] || fail "Debian $2 has '$package', not Linux $1"
  apt-get "${options[@]}" download "$package"
  dpkg-deb --fsys-tarfile ./*.deb | tar -x --wildcards './boot/vmlinuz-*'
  mv boot/vmlinuz-* "$image"
)

# fetch_sources DIRECTORY RELEASE PACKAGE... unpacks those source packages in a new directory.
fetch_sources() (
  local directory
  directory=$(realpath -m "$1")
  [[ -d $directory ]] && return
  echo "Fetching the sources of ${*:3} from Debian $2" >&2
  use_own_apt_lists deb-src "$2"
  mkdir sources
  cd sources || exit
  apt-get "${options[@]}" source "${@:3}" >&2
  mv "$PWD" "$directory"
)
