#!/usr/bin/env sh
# Prepares bubblewrap on Linux. Runs the commands that need root if that takes no password, and prints them otherwise.
# macOS needs no preparation.
[ "$(uname)" = Linux ] || exit 0

run_as_root() {
  if [ "$(id -u)" = 0 ]; then sh -c "$2"
  elif sudo -n true 2>/dev/null; then sudo sh -c "$2"
  else
    printf '%s Run this line, then try again:\n  sudo sh -c '\''%s'\''\n' "$1" "$2" >&2
    false
  fi || exit 1
}

if ! command -v bwrap >/dev/null; then
  if command -v apt-get >/dev/null; then install="apt-get update -qq && apt-get install -y -qq bubblewrap"
  elif command -v dnf >/dev/null; then install="dnf install -y bubblewrap"
  elif command -v pacman >/dev/null; then install="pacman -S --noconfirm bubblewrap"
  elif command -v apk >/dev/null; then install="apk add bubblewrap"
  else
    echo "Pawl's sandbox needs bubblewrap. Install it with your package manager, then run this again." >&2
    exit 1
  fi
  run_as_root "Pawl's sandbox needs bubblewrap." "$install"
fi

# Ubuntu 24.04 denies user namespaces to programs that have no AppArmor profile.
if [ "$(sysctl -n kernel.apparmor_restrict_unprivileged_userns 2>/dev/null)" = 1 ] &&
  ! bwrap --unshare-user --unshare-net --ro-bind / / true 2>/dev/null; then
  profile=bwrap-userns-restrict
  run_as_root "AppArmor must allow bubblewrap to create user namespaces." \
    "apt-get update -qq && apt-get install -y -qq apparmor-profiles && install -m 644 /usr/share/apparmor/extra-profiles/$profile /etc/apparmor.d/ && apparmor_parser -r /etc/apparmor.d/$profile"
fi
