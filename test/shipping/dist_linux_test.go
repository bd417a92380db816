//go:build lab && long

package shipping

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

// zshCompletes types at a real prompt, since zsh completes nowhere else.
const zshCompletes = `zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -uD; ` +
	`keelson() { command keelson \"\$@\" && echo done-\$1 }"
zpty -w shell $'keelson vers\t'
zpty -r shell screen '*(done-version|no command)*'
print -r -- $screen`

// TestLongDist reads a release with the tools that its users have. test/e2e installs one.
func TestLongDist(t *testing.T) {
	u := newUser(t)
	u.run(`tools="rpm cpio man-db zsh fish bash-completion"
		dpkg -s $tools >/dev/null || { apt-get update &&
			DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $tools; }`)
	checkout, err := filepath.Abs("../..")
	expect.OK(t, err)
	// The builder has the real home, with Go's caches.
	builder := &user{
		T:    t,
		home: checkout,
		env:  append(os.Environ(), "DIST="+u.path("dist"), "DIST_FLAGS=", "PLATFORMS=linux/"+runtime.GOARCH),
	}
	builder.run(filepath.Join(tools, "shellcheck") + " packaging/*.sh")
	builder.exits(2, "make dist PLATFORMS=windows/amd64", "is not a platform")
	builder.exits(2, "make dist VERSION=latest", "is not a version")
	builder.exits(2, "make dist DIST="+u.path("infra"), "holds something other than a release")
	builder.run("make dist VERSION=v1.2.3-rc.1")

	u.run("cd dist; sha256sum --check --strict SHA256SUMS; diff <(find * -type f ! -name SHA256SUMS | sort) <(cut -c " +
		"67- SHA256SUMS | sort)")
	u.run("dist/keelson-linux-* version", "keelson v1.2.3-rc.1,")
	binary, err := elf.Open(u.path("dist/keelson-linux-" + runtime.GOARCH))
	expect.OK(t, err)
	defer binary.Close()
	if binary.Section(".interp") != nil {
		t.Error("the binary is not static")
	}

	u.run(`dpkg-deb -x dist/*.deb deb; dpkg --compare-versions "$(dpkg-deb -f dist/*.deb Version)" lt 1.2.3`)
	u.run("rpm -K --nosignature dist/*.rpm; rpm -qp dist/*.rpm; rpm -qpc dist/*.rpm", "digests OK",
		"keelson-1.2.3~rc.1-1.", "/etc/keelson-loop.env")
	u.run("mkdir rpm; rpm2cpio dist/*.rpm | cpio -idD rpm --no-absolute-filenames; diff -r -x zsh -x LICENSE -x " +
		"copyright deb rpm; cmp {deb,rpm}/usr/share/zsh/*/_keelson")

	u.env = append(u.env, "LC_ALL=C.UTF-8", "TERM=dumb", "MANPATH="+u.path("deb/usr/share/man"),
		"XDG_DATA_DIRS="+u.path("deb/usr/share"))
	u.run("man keelson-snapshot-restore", "keelson snapshot restore", "--yes")
	if warnings := u.run("for page in dist/man/*; do man --warnings -l $page >/dev/null; done"); warnings != "" {
		t.Error(warnings)
	}
	u.run(`fish -c 'complete -C "keelson snapshot re"'`, "restore")
	u.run(`set +e; . /usr/share/bash-completion/bash_completion; __load_completion keelson
		COMP_LINE="keelson reconcile --onc" COMP_POINT=23 COMP_WORDS=(keelson reconcile --onc) COMP_CWORD=2
		$(complete -p keelson | grep -o '__start\w*') 2>/dev/null; echo "${COMPREPLY[@]}"`, "--once")
	u.write("complete.zsh", zshCompletes)
	u.run("timeout 120 zsh -f complete.zsh ~/deb/usr/share/zsh/vendor-completions", "done-version")
}
