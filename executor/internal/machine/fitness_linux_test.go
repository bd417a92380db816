package machine

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
)

// inProbe runs calls to the probe's functions in a directory that stands for the root. file PATH TEXT writes one.
func inProbe(t *testing.T, calls string) (string, error) {
	t.Helper()
	s := &script{}
	s.include("fitness", "floating", "live", "probe")
	functions, _, found := strings.Cut(s.text.String(), "\nall_facts() {")
	expect.Same(t, true, found)
	moves := []string{"=/var/lib/keelson", "=work"}
	for _, top := range []string{"/etc", "/run", "/usr/l", "/opt", "/proc", "/sys/"} {
		moves = append(moves, " "+top, " ."+top, "<"+top, "<."+top, `"`+top, `".`+top)
	}
	functions = strings.NewReplacer(moves...).Replace(functions)
	command := exec.CommandContext(t.Context(), "sh", "-c", functions+`
		file() { mkdir -p "${1%/*}"; printf '%s\n' "$2" >"$1"; }
		`+calls)
	command.Dir = t.TempDir()
	output, err := command.CombinedOutput()
	return string(output), err
}

func TestWhatCannotBeReadEndsTheProbe(t *testing.T) {
	for calls, want := range map[string]string{
		`ip() { echo "default dev a"; echo refused >&2; return 1; }; network_facts`: "refused\nits addresses",
		`has() { false; }; hostname() { return 127; }; network_facts`:               "install iproute2",
		`file etc/a text; text marker etc/a; rm etc/a; component_facts`:             "etc/a cannot be read",
	} {
		if output, err := inProbe(t, calls+"; true"); err == nil || !strings.Contains(output, want) {
			t.Errorf("%s: got %q, %v; want a failure with %q", calls, output, err, want)
		}
	}
}

func TestBinariesAreFoundBehindALink(t *testing.T) {
	output := expect.Must(inProbe(t, `file disk/etcd ""; chmod +x disk/etcd; touch -d @946684800 disk/etcd
		mkdir -p opt/keelson; ln -s ../../disk opt/keelson/bin; live_facts`))
	expect.Same(t, "binary ./opt/keelson/bin/etcd\n", output)
}

func TestAnUnloadedBridgeFilterIsALoss(t *testing.T) {
	for script, want := range map[string]string{"modprobe": "lost system br_netfilter was unloaded\n", "": ""} {
		expect.Same(t, want, expect.Must(inProbe(t, `file work/components/system ""; file work/components/containerd ""
			file opt/keelson/libexec/system "`+script+`"; kernel_settings`)))
	}
}

func TestPodsMustBeAcceptedBeforeAllElseIsRefused(t *testing.T) {
	const ours = "-A FORWARD -m comment --comment OURS -j ACCEPT\n"
	for rule, refusesAll := range map[string]bool{
		"-j DROP": true,
		"-j REJECT --reject-with icmp-host-prohibited": true,
		`-m comment --comment "999 drop *" -j DROP`:    true,
		"-i eth1 -j DROP":                                               false,
		"-m comment --comment a -j KUBE-FORWARD":                        false,
		"-m comment --comment a -m conntrack --ctstate INVALID -j DROP": false,
	} {
		rule = "-A FORWARD " + rule + "\n"
		for rules, accepted := range map[string]bool{ours + ours + rule: true, ours + rule + ours: !refusesAll} {
			_, err := inProbe(t, "rule_comment=OURS; accepts_pods '"+rules+"'")
			if (err == nil) != accepted {
				t.Errorf("got %v for\n%s", err, rules)
			}
		}
	}
}

func TestTheProbeFindsWhatOutranksKeelson(t *testing.T) {
	output := expect.Must(inProbe(t, `echo fitness; e=etc/systemd/system u=usr/lib/systemd/system
		file $e/a.service "[Unit]"; ln -s /dev/null $e/b.service
		file $u/a.service.d/1.conf ExecStart=; file $e/a.service.d/1.conf "# ExecStart="
		file $u/b.service.d/2.conf " ExecStart=/bin/old"; file $e/b.service.d/3.conf "ExecStartPre=/bin/true"
		file $e/b.service.d/4.conf 'Environment="HTTPS_PROXY=" NO_PROXY=a'
		file etc/environment 'https_proxy="http://a"'; file $e/service.d/5.conf "EnvironmentFile=-$PWD/etc/environment"
		units="a.service b.service"; unit_overrides

		modprobe() { case $2 in off) echo "install /bin/false " ;; *) echo "install /sbin/modprobe -i $2" ;; esac; }
		modules="off wrapped"; disabled_modules

		containerd() { :; }; systemctl() { echo "ExecStart={ path=/bin/c ; argv[]=/bin/c --config=/b.toml ; pid=0 }"; }
		containerd_reads

		file c/main 'imports = ["d/*"]'; file c/d/a 'imports = ["*", "../main", "../deep"]'
		file c/d/b ""; file c/deep ""
		containerd_imports c/main
		disks "$PWD/not yet/made"; echo end`))
	found := expect.Must(facts.Parse(output)).Fitness
	expect.Same(t, "[{unit a.service ./etc/systemd/system/a.service} "+
		"{command b.service ./usr/lib/systemd/system/b.service.d/2.conf} "+
		"{proxy service ./etc/systemd/system/service.d/5.conf}]", fmt.Sprint(found.Overrides))
	expect.Same(t, "[off] /b.toml", fmt.Sprint(found.DisabledModules, " ", found.ContainerdReads))
	var imported []string
	for _, file := range found.ContainerdImports {
		imported = append(imported, file.Path)
	}
	expect.Same(t, "c/d/a c/d/b c/d/../deep", strings.Join(imported, " "))
	expect.Same(t, 1, len(found.Disks))
	if strings.Contains(output, " unknown ") {
		t.Errorf("the mount's options were not read:\n%s", output)
	}
}
