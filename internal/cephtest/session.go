//go:build lab

package cephtest

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
)

//go:embed files/session.py
var sessionScript string

// session is a lasting client. Each start of the ceph program costs too much to poll with it.
type session struct {
	cmd       *exec.Cmd
	questions io.Writer
	answers   *json.Decoder
	problems  bytes.Buffer
}

func (c *Cluster) openSession() (*session, error) {
	s := &session{cmd: c.command(c.life, "python3", "-c", sessionScript)}
	s.cmd.Stderr = &s.problems
	questions, inErr := s.cmd.StdinPipe()
	answers, outErr := s.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	s.questions, s.answers = questions, json.NewDecoder(answers)
	return s, s.cmd.Start()
}

// close returns what the client complained of.
func (s *session) close() string {
	// It may have ended already, and its exit code says nothing more.
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
	return s.problems.String()
}

// ask decodes the monitors' answer to a command. It gives up by itself after a few seconds.
func ask[Answer any](ctx context.Context, c *Cluster, command string) (answer Answer, err error) {
	c.asking.Lock()
	defer c.asking.Unlock()
	if err := context.Cause(ctx); err != nil {
		return answer, err
	}
	if c.session == nil {
		s, err := c.openSession()
		if err != nil {
			return answer, err
		}
		c.session = s
	}
	if _, err = fmt.Fprintln(c.session.questions, command); err == nil {
		err = c.session.answers.Decode(&answer)
	}
	if err != nil {
		err = fmt.Errorf("ceph %s: %w: %s", command, err, c.session.close())
		c.session = nil
	}
	return answer, err
}
