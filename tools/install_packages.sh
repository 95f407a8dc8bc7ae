#!/bin/sh
# Installs whichever packages of one group in packages.txt are missing.
set -eu

wanted=$(awk -v group="$1" '!/^#/ && $2 == group { print $1 }' "$(dirname "$0")/packages.txt")
if ! command -v apt-get >/dev/null; then
  echo "This system has no apt-get. Runnel needs its equivalents of:" $wanted >&2
  exit 0
fi

missing=
for package in $wanted; do
  [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing$missing" >&2
[ "$(id -u)" = 0 ] && sudo= || sudo=sudo
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
