package machine

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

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
	s := &script{}
	s.include("inspect")
	s.call("report_files", strconv.Itoa(os.Getpid()), dir)
	s.call("report_files", "0", dir+"/absent")
	s.call("echo", "end")
	reading := inherited.NewReading(spec.Host{})
	report := expect.Must(exec.CommandContext(t.Context(), "sh", "-c", s.text.String()).Output())
	expect.OK(t, reading.Add(string(report)))
	expect.Same(t, want, reading.Host().Files)
}
