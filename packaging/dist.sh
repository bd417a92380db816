#!/bin/sh
# dist.sh DIRECTORY OS/ARCH...: builds a release. Run it through `make dist`.
set -eu
umask 022

fail() {
	echo "make dist: $*" >&2
	exit 2
}

# The last tag, then the commits since it, in a form that dpkg and rpm sort after that tag.
describe() {
	commit=$(git rev-parse --short=12 HEAD) || fail "this is no git checkout; give VERSION=1.2.3"
	tag=$(git describe --tags --abbrev=0 --match 'v[0-9]*' 2>/dev/null) || tag=
	since=$(git rev-list --count "${tag:+$tag..}HEAD")
	edits=$(git status --porcelain --untracked-files=no)
	if [ "$since" = 0 ] && [ -z "$edits" ]; then
		echo "$tag"
	else
		echo "${tag:-v0.0.0}+$since.g$commit${edits:+.dirty}"
	fi
}

build() {
	# shellcheck disable=SC2086 # There may be several flags, or none.
	go build $DIST_FLAGS -ldflags "-s -w -X main.releaseVersion=v$version" -o "$1" ./cmd/keelson
}

write_manuals() {
	build "$work/keelson"
	"$work/keelson" man "$out/man"
	gzip -9n "$out"/man/*.1
	mkdir "$out/completions"
	"$work/keelson" completion bash >"$out/completions/keelson.bash"
	"$work/keelson" completion zsh >"$out/completions/_keelson"
	"$work/keelson" completion fish >"$out/completions/keelson.fish"
}

package() {
	for format in deb rpm; do
		# To both formats, a tilde marks a version that comes before the release.
		ARCH=$1 OUT=$out VERSION=$(echo "$version" | tr - '~') "$NFPM" package --config packaging/nfpm.yaml --packager $format --target "$out"
	done
}

folder=$1
shift
[ $# -gt 0 ] || fail "PLATFORMS is empty; give some, such as linux/amd64"
for platform; do
	case $platform in
	linux/amd64 | linux/arm64 | darwin/amd64 | darwin/arm64) ;;
	*) fail "$platform is not a platform; use linux or darwin, a slash, and amd64 or arm64" ;;
	esac
done
version=${VERSION:-$(describe)}
version=${version#v}
echo "$version" | grep -Eqx '[0-9]+\.[0-9]+\.[0-9]+([-+][-+.0-9A-Za-z]+)?' || fail "$version is not a version such as 1.2.3 or 1.2.3-rc.1"
if [ -e "$folder" ] && [ -n "$(ls -A "$folder")" ] && [ ! -f "$folder/completions/_keelson" ]; then
	fail "$folder holds something other than a release; empty it, or name another folder with DIST"
fi

# The commit's time stands in every file, so that a second build gives the same bytes.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH TZ=UTC

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM
out=$work/dist
write_manuals
for platform; do
	os=${platform%/*} arch=${platform#*/}
	echo "building $version for $platform"
	(export GOOS="$os" GOARCH="$arch" && build "$out/keelson-$os-$arch")
	[ "$os" != linux ] || package "$arch"
done

sum=$(command -v sha256sum || echo shasum -a 256)
# shellcheck disable=SC2086 # shasum has arguments.
(cd "$out" && $sum keelson* completions/* man/* >SHA256SUMS)
# Only what an earlier run has left is replaced.
mkdir -p "$folder"
(cd "$folder" && rm -rf SHA256SUMS completions man keelson-linux-* keelson-darwin-* keelson_*.deb keelson-*.rpm)
mv "$out"/* "$folder"
echo "the release is in $folder"
