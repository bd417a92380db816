package component_test

import (
	"crypto/sha256"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
)

// sandboxed runs a rendered script with its paths moved, in pairs of old and new.
func sandboxed(t *testing.T, script component.File, argument string, moves ...string) (output string, ok bool) {
	t.Helper()
	for i := 0; i < len(moves); i += 2 {
		if !strings.Contains(string(script.Content), moves[i]) {
			t.Fatalf("%s no longer names %s, and might reach outside the test's directory", script.Path, moves[i])
		}
	}
	text := strings.NewReplacer(moves...).Replace(string(script.Content))
	data, err := exec.CommandContext(t.Context(), "sh", "-c", text, "script", argument).CombinedOutput()
	return string(data), err == nil
}

func TestEtcdStartsOnAnEmptyDirectoryOnlyWhenItIsAdded(t *testing.T) {
	dir := t.TempDir()
	allowed := func() bool {
		output, ok := sandboxed(t, newWorld("").file(component.Etcd, "etcd-guard"), "before",
			"/var/lib/etcd", dir+"/data", component.BootstrapPath, dir+"/bootstrap")
		expect.Same(t, !ok, strings.Contains(output, "holds no etcd data"))
		return ok
	}
	expect.Same(t, false, allowed())
	expect.Same(t, nil, os.WriteFile(dir+"/bootstrap", nil, 0o600))
	expect.Same(t, true, allowed())
	expect.Same(t, nil, os.Remove(dir+"/bootstrap"))
	expect.Same(t, nil, os.MkdirAll(dir+"/data/member/wal", 0o700))
	expect.Same(t, false, allowed())
	expect.Same(t, nil, os.WriteFile(dir+"/data/member/wal/0.wal", nil, 0o600))
	expect.Same(t, true, allowed())
}

func TestPodsAreAcceptedBeforeTheRuleThatRefusesAllElse(t *testing.T) {
	script := expect.Must(os.ReadFile("templates/routes.sh"))
	accept := regexp.MustCompile(`(?s)\naccept\(\) \{.*?\n\}\n`).Find(script)
	const iptables = `iptables() {
		case $2 in -S) printf '%s\n' "-P FORWARD ACCEPT" "-A FORWARD $0" ;; -D) false ;; *) echo "$2 $4" ;; esac
	}; accept -s pods`
	for rule, want := range map[string]string{
		"-j REJECT --reject-with icmp-host-prohibited":                  "-I 1\n",
		`-m comment --comment "999 drop all" -j DROP`:                   "-I 1\n",
		"-m comment --comment a -m conntrack --ctstate INVALID -j DROP": "-A -s\n",
	} {
		got := expect.Must(exec.CommandContext(t.Context(), "sh", "-c", string(accept)+iptables, rule).CombinedOutput())
		expect.Same(t, want, string(got))
	}
}

// timer is an etcd host's directory of snapshots, with two good ones and room for two.
type timer struct {
	*testing.T
	dir string
}

// In etcdctl's place, this answers from files. Without the file of alarms, there is no quorum.
const fakeEtcdctl = `case $* in
*"alarm list") cat alarms ;;
*"endpoint status"*) echo '"ClusterID" : 5'; echo '"MemberID" : 12' ;;
*) for last; do :; done; cp source "$last" ;;
esac`

func newTimer(t *testing.T) timer {
	h := timer{t, t.TempDir()}
	sum := sha256.Sum256([]byte("data"))
	for name, content := range map[string]string{
		"etcdctl": fakeEtcdctl, "alarms": "", "source": "data" + string(sum[:]), "db": "data",
		"manual.db": "", "scheduled-2001.db": "", "scheduled-2001.json": "", "scheduled-2002.db": "",
	} {
		h.write(name, content)
	}
	return h
}

func (h timer) write(name, content string) {
	expect.OK(h.T, os.WriteFile(filepath.Join(h.dir, name), []byte(content), 0o600))
}

// fire runs the script in a year, and compares its result and what it leaves beside manual.db.
func (h timer) fire(year string, succeeds bool, want ...string) {
	h.Helper()
	w := newWorld("")
	w.Spec.Etcd.Snapshots.Keep = 2
	const bin = component.BinaryDir + "/etcd/v3.5.16/"
	output, ok := sandboxed(h.T, w.file(component.Snapshots, "etcd-snapshot"), "",
		component.SnapshotDir(w.ClusterID), h.dir, "/var/lib/etcd/member/snap", h.dir,
		bin+"etcdctl", "sh etcdctl", bin+"etcdutl", "true", "$(date -u +%Y%m%dT%H%M%SZ)", year)
	var names []string
	for _, name := range expect.Must(filepath.Glob(h.dir + "/*.*")) {
		names = append(names, filepath.Base(name))
	}
	want = append([]string{"manual.db"}, want...)
	if ok != succeeds || !slices.Equal(names, want) {
		h.Errorf("got %t and %q, want %t and %q:\n%s", ok, names, succeeds, want, output)
	}
}

func untouched(more ...string) []string {
	return append([]string{"scheduled-2001.db", "scheduled-2001.json", "scheduled-2002.db"}, more...)
}

func TestSnapshotsArePrunedOnlyAfterAVerifiedOne(t *testing.T) {
	h := newTimer(t)
	h.write("source", "damaged")
	h.fire("2003", false, untouched()...)

	h = newTimer(t)
	h.write("scheduled-2000.new.part", "")
	h.fire("2003", true, "scheduled-2002.db", "scheduled-2003-all-1.db")
	h.fire("1999", true, "scheduled-1999-all-1.db", "scheduled-2003-all-1.db")
}

func TestASuspectSnapshotDisplacesNoGoodOne(t *testing.T) {
	h := newTimer(t)
	expect.OK(t, os.Remove(h.dir+"/alarms"))
	h.fire("2003", false, untouched("suspect-no-quorum-2003-all-1.db")...)
	h.fire("2004", false, untouched("suspect-no-quorum-2004-all-1.db")...)
	for _, alarms := range []string{"memberID:7 alarm:NOSPACE\nmemberID:12 alarm:CORRUPT", "alarm:CORRUPT"} {
		h = newTimer(t)
		h.write("alarms", alarms)
		h.fire("2003", false, untouched("suspect-corrupt-2003-all-1.db")...)
	}
	h = newTimer(t)
	h.write("alarms", "memberID:12 alarm:NOSPACE\nmemberID:123 alarm:CORRUPT")
	h.fire("2003", true, "scheduled-2002.db", "scheduled-2003-all-1.db")
}

func TestASnapshotLeavesRoomForEtcd(t *testing.T) {
	h := newTimer(t)
	var disk syscall.Statfs_t
	expect.OK(t, syscall.Statfs(h.dir, &disk))
	expect.OK(t, os.Truncate(h.dir+"/db", int64(disk.Bavail)*disk.Bsize))
	h.fire("2003", false, untouched()...)
}
