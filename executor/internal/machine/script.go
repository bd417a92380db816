package machine

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/internal/ssh"
)

//go:embed scripts
var scripts embed.FS

// script is shell text. Whatever varies enters it through call or set, and so is quoted.
type script struct {
	text strings.Builder
	// grace is how long the script may run on once its connection is gone.
	grace time.Duration
}

func (s *script) set(name, value string) { fmt.Fprintf(&s.text, "%s=%s\n", name, quote.Shell(value)) }

func (s *script) call(command string, args ...string) {
	s.text.WriteString(command)
	for _, arg := range args {
		s.text.WriteString(" " + quote.Shell(arg))
	}
	s.text.WriteByte('\n')
}

func (s *script) include(names ...string) {
	for _, name := range names {
		text, err := scripts.ReadFile("scripts/" + name + ".sh")
		if err != nil {
			panic(err) // The names are constants, and the files are compiled in.
		}
		s.text.Write(text)
	}
}

// begin starts a script that changes the host, with these libraries. check is the test of the marker.
func (h Host) begin(check string, libraries ...string) *script {
	s := &script{}
	s.set("claim", h.claim)
	s.set("etcd_dir", h.dataDirs.Etcd)
	s.set("kubelet_dir", h.dataDirs.Kubelet)
	s.set("ctr", component.ContainerdProgram(h.Facts(), "ctr"))
	s.set("bridge", component.Bridge)
	s.set("route_protocol", strconv.Itoa(component.RouteProtocol))
	s.setEpoch(h.epoch)
	s.include("common", "connected", "journal", "sysctls")
	s.include(libraries...)
	s.call(check)
	return s
}

// The tests of the marker.
const (
	claimed        = "require_claim"
	claimedOrBlank = "require_claim_or_blank"
)

// run returns the script's output. A script that fails has said why on its standard error.
func (m *Machine) run(ctx context.Context, s *script, input io.Reader) (string, error) {
	var output bytes.Buffer
	err := m.link.Run(ctx, ssh.Command{Script: s.text.String(), Stdin: input, Stdout: &output, Grace: s.grace})
	return output.String(), m.explain(err)
}

// explain gives a script's own words for its failure.
func (m *Machine) explain(err error) error {
	if exit := (*ssh.ExitError)(nil); errors.As(err, &exit) && exit.Stderr != "" {
		err = scriptError{exit}
		if marker := m.Facts().Marker; marker != nil {
			if refusal := overtaken(marker.Name, exit.Stderr); refusal != nil {
				err = refusal
			}
		}
	}
	return err
}

func (m *Machine) do(ctx context.Context, s *script) error {
	_, err := m.run(ctx, s, nil)
	return err
}

type scriptError struct{ exit *ssh.ExitError }

func (e scriptError) Error() string { return e.exit.Stderr }
func (e scriptError) Unwrap() error { return e.exit }

// send runs a script with a local file as its input.
func (h Host) send(ctx context.Context, s *script, local string) error {
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = h.run(ctx, s, file)
	return err
}

// How long a script may run on without its connection, where that is not simply cut.
const (
	// swapGrace lets files that belong together change together, and lets a unit that was stopped start again.
	swapGrace = 10 * time.Second
	// packageGrace is long because a package manager that is cut off can leave the host unable to boot.
	packageGrace = 30 * time.Minute
)
