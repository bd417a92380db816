package machine

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func TestAHostTakesOnlyANewerEpoch(t *testing.T) {
	offered := state.Epoch{Serial: 10, Nonce: "own", State: `it's "$(here)" \n`}
	for name, c := range map[string]struct {
		held  string
		taken bool
	}{
		"none":    {"", true},
		"older":   {state.Epoch{Serial: 9, Nonce: "old"}.Encode(), true},
		"its own": {offered.Encode(), true},
		"damaged": {`{"serial":99,"non`, true},
		"a fork":  {state.Epoch{Serial: 10, Nonce: "own2"}.Encode(), false},
		"newer":   {state.Epoch{Serial: 100, Nonce: "new"}.Encode(), false},
	} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "epoch")
			if c.held != "" {
				expect.OK(t, os.WriteFile(file, []byte(c.held+"\n"), 0o600))
			}
			s := &script{}
			s.setEpoch(offered)
			s.set("epoch_file", file)
			s.call("take_epoch")
			said, err := exec.CommandContext(t.Context(), "sh", "-c", s.text.String()).CombinedOutput()
			stored := strings.TrimSpace(string(expect.Must(os.ReadFile(file))))
			expect.Same(t, c.taken, err == nil)
			if c.taken {
				expect.Same(t, offered, state.ParseEpoch([]byte(stored)))
				return
			}
			expect.Same(t, c.held, stored)
			expect.Same(t, &OvertakenError{Host: "a", Held: state.ParseEpoch([]byte(c.held))},
				overtaken("a", string(said)))
		})
	}
}
