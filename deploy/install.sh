#!/usr/bin/env bash
# Installs edgeverify as a door on 64-bit Raspberry Pi OS, Bookworm or Trixie. Safe to run again, also to upgrade.
set -euo pipefail
umask 022

usage='usage: sudo deploy/install.sh [--wheels DIR] [--bundle FILE] | --uninstall [--purge]
  --wheels DIR   install offline, from this folder of wheels
  --bundle FILE  install this bundle; without it, a new store gets classic
  --uninstall    remove the program and the service, and keep the people and settings
  --purge        with --uninstall, delete the people and settings too'
here=$(dirname "$(realpath "$0")")
program=/opt/edgeverify store=/var/lib/edgeverify settings=/etc/edgeverify
unit=/etc/systemd/system/edgeverify.service link=/usr/local/bin/edgeverify
wheels='' bundle='' uninstall=false purge=false

fail() { echo "install.sh: $*" >&2; exit 1; }
has_systemd() { [ -d /run/systemd/system ]; }

while [ $# -gt 0 ]; do
  case $1 in
    --wheels) [ -d "${2:-}" ] || fail "--wheels needs a folder"; wheels=$(realpath "$2"); shift ;;
    --bundle) [ -f "${2:-}" ] || fail "--bundle needs a file"; bundle=$(realpath "$2"); shift ;;
    --uninstall) uninstall=true ;;
    --purge) purge=true ;;
    -h | --help) echo "$usage"; exit 0 ;;
    *) echo "$usage" >&2; exit 2 ;;
  esac
  shift
done
if $purge && ! $uninstall; then fail "--purge goes with --uninstall"; fi
[ "$(id -u)" = 0 ] || fail "this needs root; run it with sudo"

if $uninstall; then
  if [ -f $unit ]; then
    if has_systemd; then systemctl stop edgeverify; fi
    rm -f $unit /etc/systemd/system/multi-user.target.wants/edgeverify.service
    if has_systemd; then systemctl daemon-reload; fi
  fi
  rm -rf $program $program.releases $link
  if $purge; then
    rm -rf $store $settings
    if id edgeverify >/dev/null 2>&1; then userdel edgeverify; fi
    echo "Removed edgeverify, with its people and settings."
  else
    echo "Removed edgeverify. The people in $store and the settings in $settings remain; --purge deletes them."
  fi
  exit 0
fi

[ "$(getconf LONG_BIT)" = 64 ] || fail "this system is 32-bit; install the 64-bit Raspberry Pi OS"
if ! python3 -c 'import ensurepip' 2>/dev/null; then
  [ -z "$wheels" ] || fail "python3-venv is missing; install that package first"
  apt-get -q update
  apt-get -q install -y python3-venv
fi

# Built beside the version in use, and switched to only once it works.
mkdir -p $program.releases
release=$(mktemp -d $program.releases/XXXXXX)
chmod 755 "$release"
stopped=false
undo_unless_switched() {
  [ "$(readlink $program)" != "$release" ] || return 0
  rm -rf "$release"
  if $stopped; then systemctl start edgeverify; fi
}
trap undo_unless_switched EXIT
python3 -m venv "$release"
if [ -n "$wheels" ]; then
  "$release/bin/pip" install -q --no-index --find-links "$wheels" 'edgeverify[door]'
else
  "$release/bin/pip" install -q "$(dirname "$here")[door]"
fi
"$release/bin/python" -I -c 'from edgeverify import Verifier'

for group in video input dialout gpio; do getent group $group >/dev/null || groupadd --system $group; done
id edgeverify >/dev/null 2>&1 ||
  useradd --system --user-group --home-dir $store --no-create-home --shell /usr/sbin/nologin edgeverify
usermod --append --groups video,input,dialout,gpio edgeverify
install -d -m 700 -o edgeverify -g edgeverify $store
install -d -m 755 $settings
# Not for everyone to read: a stream's URL can hold a password.
[ -f $settings/config.toml ] || install -m 640 -g edgeverify "$here/config.toml" $settings/config.toml
# A store is not migrated to a newer format, nor changed, while an older service has it open.
if [ -f $unit ] && has_systemd; then
  systemctl stop edgeverify
  stopped=true
fi
if [ -n "$bundle" ] || [ ! -f $store/store.sqlite ]; then
  "$release/bin/edgeverify" bundle install "${bundle:-classic}"
fi

ln -sfn "$release" $program
ln -sfn $program/bin/edgeverify $link
install -D -m 644 "$here/edgeverify.service" $unit
if command -v systemctl >/dev/null; then systemctl --quiet enable edgeverify; fi
if has_systemd; then
  systemctl daemon-reload
  systemctl restart edgeverify
fi
find $program.releases -mindepth 1 -maxdepth 1 ! -path "$release" -exec rm -rf {} +
echo "Installed. Next: edit $settings/config.toml, then run: sudo edgeverify doctor"
