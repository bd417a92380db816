package machine

import (
	"os/exec"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

// purged sets a machine up in a directory, purges the cluster c1 twice, and lists the files that are left.
func purged(t *testing.T, setUp string) (string, error) {
	t.Helper()
	s := &script{}
	s.set("dir", t.TempDir())
	s.include("common", "clean", "purge")
	inside := strings.NewReplacer(
		"work=/var/lib/keelson", "work=$dir/work", "9</run/systemd", `9<"$dir"`, "/etc/keelson/", "$dir/etc/",
		"sync -f", ":",
	)
	output, err := exec.CommandContext(t.Context(), "sh", "-c", inside.Replace(s.text.String())+`
		cd "$dir"
		etcd_dir="$dir/e d"
		make() { for file; do mkdir -p "${file%/*}"; true >"$file"; done; }
		mark() { make work/marker.json; printf '{"clusterID":"%s","name":"a",}' "$1" >work/marker.json; }
		make 'e d/member.removed-1/db'; label_etcd_data c0
		make 'e d/member.removed-2/db'; label_etcd_data c1
		make 'e d/member.removed-3/db' 'e d/keelson-restore/db' 'e d/member/db' 'e d/member.bak/db' \
			snapshots/c0/db snapshots/c1/db
		`+setUp+`
		purge c1 "$dir/snapshots/c1"
		purge c1 "$dir/snapshots/c1"
		find . -name db | LC_ALL=C sort | tr '\n' ' '`).CombinedOutput()
	return string(output), err
}

func TestAPurgeTakesOnlyTheClustersOwnData(t *testing.T) {
	const notOurs = "./e d/member.bak/db ./e d/member.removed-1/db ./e d/member/db ./snapshots/c0/db "
	expect.Same(t, notOurs, expect.Must(purged(t, "")))
	expect.Same(t, notOurs, expect.Must(purged(t, "mark c1")))
	expect.Same(t,
		"./e d/keelson-restore/db ./e d/member.bak/db ./e d/member.removed-1/db ./e d/member.removed-3/db ./e "+
			"d/member/db ./snapshots/c0/db ",
		expect.Must(purged(t, "mark c2")))
}

func TestAPurgeSparesAMember(t *testing.T) {
	output, err := purged(t, "mark c1; make work/components/etcd")
	if err == nil || !strings.Contains(output, "runs etcd again") {
		t.Errorf("got %q, %v", output, err)
	}
}
