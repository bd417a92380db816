package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"golang.org/x/crypto/ssh"
)

// sshSession runs one of git's services over a connection of its own. go-git's SSH
// transport cannot be stopped during a handshake, and takes its settings from globals.
type sshSession struct {
	client *ssh.Client
	stdin  io.WriteCloser
	stdout io.Reader
	stderr io.Reader

	pushing, asked bool
}

func overSSH(address *url.URL, options Options) (endpoint, error) {
	login, err := newSSHLogin(address, options)
	if err != nil {
		return endpoint{}, err
	}
	path := address.Path
	if strings.HasPrefix(path, "/~") {
		path = path[1:]
	}
	if path == "" || path[0] == '-' {
		return endpoint{}, errors.New("the repository's URL has no usable path; write it as ssh://USER@HOST/PATH")
	}
	// This is git's own quoting, the only one that git-shell takes.
	quoted := " '" + strings.NewReplacer("'", `'\''`, "!", `'\!'`).Replace(path) + "'"
	run := func(ctx context.Context, program string) (*sshSession, error) {
		client, err := login.dial(ctx)
		if err != nil {
			return nil, err
		}
		started := &sshSession{client: client, pushing: program == transport.ReceivePackServiceName}
		if err := started.start(program + quoted); err != nil {
			client.Close()
			return nil, fmt.Errorf("start %s: %w", program, err)
		}
		return started, nil
	}
	return endpoint{
		connect:       func(ctx context.Context) (session, error) { return run(ctx, transport.UploadPackServiceName) },
		connectToPush: func(ctx context.Context) (pushSession, error) { return run(ctx, transport.ReceivePackServiceName) },
	}, nil
}

// dial returns a connection that is closed when ctx ends.
func (l *sshLogin) dial(ctx context.Context) (*ssh.Client, error) {
	config, err := l.config(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", l.address)
	if err != nil {
		return nil, fmt.Errorf("%w; check the URL, and that the server can be reached", err)
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	client, channels, requests, err := ssh.NewClientConn(conn, l.address, config)
	if err != nil {
		return nil, l.explain(err)
	}
	return ssh.NewClient(client, channels, requests), nil
}

func (s *sshSession) start(command string) error {
	channel, err := s.client.NewSession()
	if err != nil {
		return err
	}
	if s.stdin, err = channel.StdinPipe(); err != nil {
		return err
	}
	if s.stdout, err = channel.StdoutPipe(); err != nil {
		return err
	}
	if s.stderr, err = channel.StderrPipe(); err != nil {
		return err
	}
	return channel.Start(command)
}

func (s *sshSession) AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error) {
	advertised := packp.NewAdvRefs()
	err := advertised.Decode(s.stdout)
	switch {
	case errors.Is(err, packp.ErrEmptyAdvRefs), err == nil && advertised.IsEmpty() && !s.pushing:
		return nil, transport.ErrEmptyRemoteRepository
	case errors.Is(err, packp.ErrEmptyInput):
		complaint, _ := io.ReadAll(io.LimitReader(s.stderr, 1024))
		right := "read"
		if s.pushing {
			right = "write to"
		}
		return nil, fmt.Errorf("the server sent no refs and said %q; check the path, and that the key may %s the repository",
			bytes.TrimSpace(complaint), right)
	case err != nil:
		return nil, fmt.Errorf("list refs: %w", err)
	}
	transport.FilterUnsupportedCapabilities(advertised.Capabilities)
	return advertised, nil
}

func (s *sshSession) UploadPack(_ context.Context, request *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
	s.asked = true
	var message bytes.Buffer
	err := errors.Join(request.UploadRequest.Encode(&message), request.UploadHaves.Encode(&message, false),
		pktline.NewEncoder(&message).EncodeString("done\n"))
	if err != nil {
		return nil, err
	}
	if _, err := message.WriteTo(s.stdin); err != nil {
		return nil, err
	}
	response := packp.NewUploadPackResponse(request)
	return response, response.Decode(io.NopCloser(s.stdout))
}

func (s *sshSession) ReceivePack(_ context.Context, request *packp.ReferenceUpdateRequest) (*packp.ReportStatus, error) {
	s.asked = true
	if err := request.Encode(s.stdin); err != nil {
		return nil, err
	}
	// A server that has already answered and gone cannot be told that this is all.
	_ = s.stdin.Close()
	report := packp.NewReportStatus()
	if err := report.Decode(s.stdout); err != nil {
		return nil, err
	}
	return report, report.Error()
}

func (s *sshSession) Close() error {
	if !s.asked {
		// Without this goodbye, the server logs an error at every poll.
		_, _ = s.stdin.Write(pktline.FlushPkt)
	}
	return s.client.Close()
}
