package machine

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

func TestFilesAreReportedWhateverTheirNamesAndBytes(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b*")
	expect.OK(t, os.MkdirAll(filepath.Join(dir, "below"), 0o755))
	want := map[string]inherited.Content{dir + "/$(x) '\n": {0, 0xff, '\n', '\n'}, dir + "/empty": {}}
	for name, content := range want {
		expect.OK(t, os.WriteFile(name, content, 0o600))
	}
	expect.OK(t, os.WriteFile(dir+"/large", make([]byte, 1<<20+1), 0o600))
	host := reported(t, func(s *script) {
		s.call("report_files", strconv.Itoa(os.Getpid()), dir)
		s.call("report_files", "0", dir+"/absent")
	})
	expect.Same(t, want, host.Files)
}

func TestPodsFilesInTheKubeletsContainerAreFoundInAnyDirectory(t *testing.T) {
	volumes := []string{"/tmp/a b", "/usr/local/db", "/var/log", "/etc/app.conf", "/etc/hosts", "/etc/image", "/absent"}
	for file, hidden := range map[string]bool{
		"/tmp/a b/table": true, "/usr/local/db/1/table": true, "/var/log/web-0/access.log": true, "/etc/app.conf": true,
		"/data/of/a/deleted/pod": true,
		// These are the kubelet's own, and the host's.
		"/tmp/socket.lock": false, "/var/log/alternatives.log": false, "/.docker/config.json": false,
		"/etc/hosts": false, "/opt/bound.conf": false,
	} {
		process := t.TempDir()
		write := func(name, text string) time.Time {
			expect.OK(t, os.MkdirAll(filepath.Dir(process+name), 0o755))
			expect.OK(t, os.WriteFile(process+name, []byte(text), 0o600))
			return expect.Must(os.Stat(process + name)).ModTime()
		}
		write("/mountinfo", "2 1 8:1 /h /etc/hosts rw - ext4 a rw\n3 1 8:1 /b /opt/bound.conf rw - ext4 a rw\n")
		write("/root/etc/image", "text")
		write("/root/opt/image", "text")
		// The file system's clock is coarse.
		for created, later := write("/root/.dockerenv", ""), false; !later; {
			later = write("/root"+file, "data").After(created)
		}
		host := reported(t, func(s *script) { s.call("report_hidden", append([]string{process}, volumes...)...) })
		var want []string
		if hidden {
			want = []string{file}
		}
		expect.Same(t, want, host.Docker.HiddenFiles)
	}
}

func reported(t *testing.T, ask func(*script)) inherited.Host {
	t.Helper()
	s := &script{}
	s.include("inspect")
	ask(s)
	s.call("echo", "end")
	reading := inherited.NewReading(spec.Host{})
	report := expect.Must(exec.CommandContext(t.Context(), "sh", "-c", s.text.String()).Output())
	expect.OK(t, reading.Add(string(report)))
	return reading.Host()
}
