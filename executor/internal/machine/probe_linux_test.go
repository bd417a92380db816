package machine

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
)

func TestTheProbeTellsWhereTheLiveRoutesDifferFromTheirFile(t *testing.T) {
	table := filepath.Join(t.TempDir(), "routes")
	if err := os.WriteFile(table, []byte("own/24 .1\nright/24 .2\nwrong/24 .3\ndropped/24 .4\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string][]string{
		table: {
			"missing-route dropped/24", "missing-route own/24", "missing-route wrong/24", "stray-route stray/24 .5",
			"stray-route wrong/24 .2",
		},
		table + ".gone": {"stray-route right/24 .2", "stray-route stray/24 .5", "stray-route wrong/24 .2"},
	} {
		got := readNetwork(t, file, "right/24 via .2 dev eth0\nwrong/24 via .2 dev eth0\nstray/24 via .5 dev eth0\n")
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("with %s: got %q, want %q", file, got, want)
		}
	}
}

func TestTheProbeListsTheMainInterfaceFirstAndLeavesTheFloatingAddressOut(t *testing.T) {
	got := readNetwork(t, os.DevNull, `default via 192.0.2.1 dev second proto dhcp metric 100
default via 198.51.100.1 dev first metric 200
2: first    inet 198.51.100.7/24 brd 198.51.100.255 scope global first\       valid_lft forever
2: first    inet6 2001:db8::7/64 scope global \       valid_lft forever
3: second    inet 192.0.2.7/24 scope global dynamic second\       valid_lft 5sec
3: second    inet 192.0.2.100/32 scope global floating\       valid_lft forever
3: second    inet6 2001:db8:1::7/64 scope global temporary dynamic \       valid_lft 5sec
`)
	want := []string{
		`address6 2001:db8::7/64 -,198.51.100.7 scope global \       `, "address 192.0.2.7/24",
		`address6 2001:db8:1::7/64 -,192.0.2.7 main scope global temporary dynamic \       `, "address 198.51.100.7/24",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// readNetwork gives the probe's lines for what ip has printed.
func readNetwork(t *testing.T, table, printed string) []string {
	t.Helper()
	probe := probeScript(Question{}, facts.Host{}).text.String()
	function := regexp.MustCompile(`(?s)read_network\(\) \{.*?\n\}\n`).FindString(probe)
	command := exec.CommandContext(t.Context(), "sh", "-c", function+`vip_label=floating; read_network "$0"`, table)
	command.Stdin = strings.NewReader(printed)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

func TestTheProbeReadsMultipathRoutesAndPointToPointAddresses(t *testing.T) {
	var table, printed strings.Builder
	printed.WriteString("unreachable default metric 9\n" +
		"default proto static \\\tnexthop via 192.0.2.1 dev tunnel weight 1 \\\tnexthop via 192.0.2.2 dev other\n")
	for i := range 5000 {
		fmt.Fprintf(&table, "10.%d.%d.0/24 198.18.%[1]d.%[2]d\n", i/256, i%256)
		if i != 4000 {
			fmt.Fprintf(&printed, "10.%d.%d.0/24 via 198.18.%[1]d.%[2]d dev other\n", i/256, i%256)
		}
	}
	printed.WriteString(`2: other    inet 198.51.100.7/24 scope global other\       valid_lft forever
3: tunnel    inet 192.0.2.7 peer 192.0.2.1/32 scope global tunnel\       valid_lft forever
3: tunnel    inet6 2001:db8::7 peer 2001:db8::1/128 scope global \       valid_lft forever
`)
	file := filepath.Join(t.TempDir(), "routes")
	expect.OK(t, os.WriteFile(file, []byte(table.String()), 0o600))
	host := expect.Must(facts.Parse(strings.Join(append(readNetwork(t, file, printed.String()), "end"), "\n")))
	expect.Same(t, "[192.0.2.7 198.51.100.7]", fmt.Sprint(host.Addresses))
	expect.Same(t, "[10.15.160.0/24] []", fmt.Sprint(host.Routes.Missing, host.Routes.Stray))
	expect.Same(t, "2001:db8::7/128 true", fmt.Sprint(host.IPv6[0].Prefix, host.IPv6[0].OnMain))
}

func TestContainerdIsAskedForItsImagesOnlyWhenTheAnswerMayHaveChanged(t *testing.T) {
	dir := t.TempDir()
	// Any file stands in for the socket, and the shell holds the database as containerd would.
	live := strings.NewReplacer("/run/containerd/containerd.sock", "$dir/socket", "! -S", "! -e",
		"/opt/keelson/bin", "$dir/bin").Replace(string(expect.Must(scripts.ReadFile("scripts/live.sh"))))
	got := mustShell(t, dir, live+`
		containerd_dir=$dir db=$dir/io.containerd.metadata.v1.bolt/meta.db known_store= known_images=
		put "$db" 600 ""; put "$dir/socket" 600 ""; put "$work/images/sum" 644 pause; publish
		exec 5>&1; ctr() { printf 'asked, ' >&5; echo "$names"; }
		probe() {
			said=$(imported_images)
			known_store=$(echo "$said" | sed -n 's/^image-store //p')
			known_images=$(echo "$said" | sed -n 's/^image //p')
			echo "$1: $known_images"
		}
		rewrite() { put "$1" 600 new; publish; exec 6<&-; exec 6<"$db"; flock 6; }
		names=pause; probe "another database"; probe "still another"
		rewrite "$db"; probe first; probe idle
		rewrite "$dir/socket"; probe restarted
		names=; rewrite "$db"; probe pruned; probe idle`)
	expect.Same(t, "asked, another database: sum\nasked, still another: sum\nasked, first: sum\nidle: sum\n"+
		"asked, restarted: sum\nasked, pruned: \nidle: \n", got)
}
