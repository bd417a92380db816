package machine

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

// shell runs calls to the libraries, with a directory of the test's as $dir and with Keelson's own directory inside it.
func shell(t *testing.T, dir, calls string) (string, error) {
	t.Helper()
	s := &script{}
	s.set("dir", dir)
	s.include("common", "install")
	text := strings.NewReplacer("work=/var/lib/keelson", `work=$dir/work`, "9</run/systemd", `9<"$dir"`).
		Replace(s.text.String())
	if strings.Contains(text, "/var/lib/keelson") || strings.Contains(text, "/run/systemd") {
		t.Fatal("the scripts might reach outside the test's directory")
	}
	output, err := exec.CommandContext(t.Context(), "sh", "-c", text+calls).CombinedOutput()
	return string(output), err
}

func mustShell(t *testing.T, dir, calls string) string {
	t.Helper()
	output, err := shell(t, dir, calls)
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return output
}

func TestFilesArriveTogetherWithTheirModes(t *testing.T) {
	dir := t.TempDir()
	const puts = `put "$dir/a b/*" 644 public; put "$dir/a b/c/key" 600 secret; put "$dir/a b/run" 755 program; `
	if _, err := shell(t, dir, puts+"die stop"); err == nil {
		t.Fatal("die did not end the script")
	}
	if left := mustShell(t, dir, `find "$dir/a b" -type f`); left != "" {
		t.Errorf("a script that failed has left %s", left)
	}
	mustShell(t, dir, puts+"publish")
	for name, want := range map[string]fs.FileMode{"*": 0o644, "c/key": 0o600, "run": 0o755} {
		if info, err := os.Stat(filepath.Join(dir, "a b", name)); err != nil || info.Mode() != want {
			t.Errorf("%s: got %v, %v; want mode %v", name, info, err, want)
		}
	}
}

func TestTheHostsOwnFileOutlastsARepeatedCleanUp(t *testing.T) {
	const takeAndRelease = `
		keep_original "$dir/config"; put "$dir/config" 644 unlisted; publish
		keep_original "$dir/config"; put "$stamps/a" 644 "file $dir/config"; put "$dir/config" 644 ours; publish
		keep_original "$dir/config"
		release_paths "$stamps/a" "$dir/config"; release_paths "$stamps/a" "$dir/config"; rm "$stamps/a"
		cat "$dir/config" 2>/dev/null || printf none`
	dir := t.TempDir()
	for _, c := range []struct{ before, want string }{
		{`printf first >"$dir/config"`, "first"},
		{`printf second >"$dir/config"`, "second"},
	} {
		if got := mustShell(t, dir, c.before+takeAndRelease); got != c.want {
			t.Errorf("after %s: got %q, want %q", c.before, got, c.want)
		}
	}
}

func TestEveryUnitMustRun(t *testing.T) {
	for answers, want := range map[string]string{
		"active reloading": "",
		"active failed":    "b has stopped",
		"inactive active":  "a has stopped",
		"":                 "a has stopped",
	} {
		output, err := shell(t, t.TempDir(), `journal() { :; }; systemctl() { echo `+answers+`; }; require_running a b`)
		if (err == nil) != (want == "") || !strings.HasPrefix(output, want) {
			t.Errorf("with %q: got %q, %v; want %q", answers, output, err, want)
		}
	}
}

func TestSystemdIsReloadedOnlyIfItHasMissedAFile(t *testing.T) {
	for known, want := range map[string]string{
		"/u/a /u/b.d/c": "", "/u/a": "reloaded\n", "/etc/u/a /u/b.d/c": "reloaded\n",
	} {
		got := mustShell(t, t.TempDir(), `systemctl() { if [ $1 = show ]; then echo `+known+
			`; else echo reloaded; fi; }; load_units "a b" /u/a /u/b.d/c`)
		if got != want {
			t.Errorf("with %q: got %q, want %q", known, got, want)
		}
	}
}

func TestAPausedUnitIsStartedAgainHoweverTheScriptEnds(t *testing.T) {
	// During the call in $fatal, the script gets the watchdog's signal.
	const systemd = `journal() { :; }
systemctl() {
  echo "$*" >>"$dir/calls"
  case $* in "$fatal") kill -TERM $$ ;; *broken) return 1 ;; esac
}
`
	const stop, restart = "stop -- api\n", "restart -- etcd\n"
	const start, queue = "start -- api\n", "start --no-block -- api\n"
	for _, c := range []struct {
		fatal, unit, want string
		succeeds          bool
	}{
		{"", "etcd", stop + restart + start, true},
		{"", "broken", stop + "restart -- broken\nis-active -q broken\n" + start, false},
		{"stop -- api", "etcd", stop + queue, false},
		{"restart -- etcd", "etcd", stop + restart + queue, false},
	} {
		dir := t.TempDir()
		_, err := shell(t, dir, systemd+"fatal='"+c.fatal+"'; without api control restart "+c.unit)
		expect.Same(t, c.succeeds, err == nil)
		expect.Same(t, c.want, string(expect.Must(os.ReadFile(dir+"/calls"))))
	}
}

func TestOnlyAnotherInstalledComponentKeepsAFileFromCleanup(t *testing.T) {
	got := mustShell(t, t.TempDir(), `
		for name in key "shared ca" staged; do put "$dir/files/$name" 600 text; done
		put "$stamps/a" 644 "file $dir/files/key"; put "$stamps/b" 644 "cert $dir/files/shared ca"; publish
		cp "$stamps/a" "$stamps/a.keelson-new"; echo "file $dir/files/staged" >"$stamps/c.keelson-new"
		release_paths "$stamps/a" "$dir"/files/*; ls "$dir/files"`)
	expect.Same(t, "shared ca\n", got)
}

func TestUnitsStopTogetherThoughOneHasLostItsFile(t *testing.T) {
	stop := string(expect.Must(scripts.ReadFile("scripts/clean.sh"))) + `
systemctl() {
  case $* in is-active*"$stuck") ;; is-active* | *gone*) return 1 ;; *) echo "$*" ;; esac
}
put "$stamps/a" 644 ""; put "$stamps/b" 644 ""; publish
to_stop a gone; to_stop b kept; to_stop c foreign; stop_units`
	expect.Same(t, "disable -q --no-reload kept\n", mustShell(t, t.TempDir(), "stuck=none\n"+stop))
	output, err := shell(t, t.TempDir(), "stuck=kept\n"+stop)
	if err == nil || !strings.HasSuffix(output, "kept does not stop\n") {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestARollBackTakesOnlyTheFilesThatTheChangeBrought(t *testing.T) {
	got := mustShell(t, t.TempDir(), `systemctl() { :; }; mkdir "$dir/files"; cd "$dir/files"
		stamp() { put "$stamps/a" 644 "$(echo digest 1; for name; do echo "file $dir/files/$name"; done)
"; }
		printf theirs >config; printf old >kept; stamp kept; publish
		keep_previous a; roll_back a unit
		keep_previous a; keep_original "$dir/files/config"; stamp kept config "new one" "*"
		for name in kept config "new one" "*"; do put "$dir/files/$name" 644 new; done; publish
		roll_back a unit; grep "" *`)
	expect.Same(t, "restored\nrestored\nconfig:theirs\nkept:old\n", got)
}
