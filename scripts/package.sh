#!/usr/bin/env bash
# Builds target/package/gatherboard_VERSION_ARCH.deb and prints its path.
# Usage: package.sh [FOLDER of the two binaries, by default target/release]
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

built=${1:-target/release}
for name in gatherboard gatherboard-worker; do
  [ -x "$built/$name" ] || { echo "$built/$name is missing. Run: make package" >&2; exit 1; }
done
version=$("$built/gatherboard" --version | cut -d ' ' -f 2 | tr - '~')
architecture=$(dpkg --print-architecture)
maintainer=${DEB_MAINTAINER:-$(git log -1 --format='%an <%ae>')}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root=$scratch/debian/gatherboard
doc=$root/usr/share/doc/gatherboard

install -D -s -t "$root/usr/bin" "$built/gatherboard" "$built/gatherboard-worker"
install -D -m 644 -t "$root/lib/systemd/system" packaging/gatherboard.service
install -D -t "$root/usr/libexec/gatherboard" packaging/own-data-folder
# It may come to hold a database's password.
install -D -m 600 packaging/default "$root/etc/default/gatherboard"
for place in bash:bash-completion/completions/gatherboard zsh:zsh/vendor-completions/_gatherboard \
  fish:fish/vendor_completions.d/gatherboard.fish; do
  file=$root/usr/share/${place#*:}
  mkdir -p "${file%/*}"
  "$built/gatherboard" completions "${place%%:*}" >"$file"
done

mkdir -p "$doc"
git ls-files -z README.md docs examples 'LICENSE-*' | xargs -0 cp --parents --no-preserve=mode -t "$doc"
python3 packaging/licences.py >"$doc/LICENSE-THIRD-PARTY"
{
  echo "Gatherboard may be used under the MIT licence below or under the Apache License 2.0, which is in"
  echo "/usr/share/common-licenses/Apache-2.0. Its libraries and fonts are in LICENSE-THIRD-PARTY."
  echo
  cat LICENSE-MIT
} >"$doc/copyright"

install -D -t "$root/DEBIAN" packaging/{postinst,prerm,postrm}
echo /etc/default/gatherboard >"$root/DEBIAN/conffiles"
(cd "$root" && find lib usr -type f -print0 | sort -z | xargs -0 md5sum) >"$root/DEBIAN/md5sums"
# dpkg-shlibdeps wants to be in a source package.
printf 'Source: gatherboard\n\nPackage: gatherboard\nArchitecture: any\n' >"$scratch/debian/control"
libraries=$(cd "$scratch" && dpkg-shlibdeps -O "$root"/usr/bin/*)
control=$(<packaging/control)
for field in "VERSION=$version" "ARCHITECTURE=$architecture" "MAINTAINER=$maintainer" \
  "SIZE=$(du -sk "$root" | cut -f 1)" "LIBRARIES=${libraries#shlibs:Depends=}"; do
  control=${control/"@${field%%=*}@"/"${field#*=}"}
done
echo "$control" >"$root/DEBIAN/control"

mkdir -p target/package
package=$PWD/target/package/gatherboard_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zzstd -z9 --build "$root" "$package" >&2
echo "$package"
