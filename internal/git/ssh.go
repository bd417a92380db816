package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	xssh "golang.org/x/crypto/ssh"

	"keelson.dev/keelson/internal/ssh"
)

// sshSession runs one of git's services over a connection of its own. go-git's SSH
// transport cannot be stopped during a handshake, and takes its settings from globals.
type sshSession struct {
	client *xssh.Client
	stdin  io.WriteCloser
	stdout io.Reader
	stderr io.Reader

	pushing, asked bool
}

func overSSH(address *url.URL, options Options) (endpoint, error) {
	server, err := sshServer(address, options)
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
		client, err := server.Login(ctx)
		if err != nil {
			return nil, err
		}
		started := &sshSession{client: client, pushing: program == transport.ReceivePackServiceName}
		if err := started.start(program + quoted); err != nil {
			client.Close()
			return nil, fmt.Errorf("start %s on %s: %w", program, server, err)
		}
		return started, nil
	}
	return endpoint{
		connect: func(ctx context.Context) (session, error) { return run(ctx, transport.UploadPackServiceName) },
		connectToPush: func(ctx context.Context) (pushSession, error) {
			return run(ctx, transport.ReceivePackServiceName)
		},
	}, nil
}

func sshServer(address *url.URL, options Options) (*ssh.GitServer, error) {
	return ssh.NewGitServer(ssh.Options{
		KeyFiles: options.SSHKeyFiles, Passphrase: options.Passphrase, AgentSocket: os.Getenv("SSH_AUTH_SOCK"),
		KnownHostsFile: options.KnownHostsFile, AcceptNewHostKeys: options.AcceptNewHostKeys,
	}, address.User.Username(), address.Hostname(), address.Port())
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
		if len(complaint) == 0 {
			return nil, errors.New(
				"the connection ended before the server sent its refs; check the network and the server's log")
		}
		right := "read"
		if s.pushing {
			right = "write to"
		}
		return nil, fmt.Errorf(
			"the server sent no refs and said %q; check the path, and that the key may %s the repository",
			bytes.TrimSpace(complaint), right)
	case err != nil:
		return nil, fmt.Errorf("list refs: %w", err)
	}
	transport.FilterUnsupportedCapabilities(advertised.Capabilities)
	return advertised, nil
}

func (s *sshSession) UploadPack(
	_ context.Context, request *packp.UploadPackRequest,
) (*packp.UploadPackResponse, error) {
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

func (s *sshSession) ReceivePack(
	_ context.Context, request *packp.ReferenceUpdateRequest,
) (*packp.ReportStatus, error) {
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
		// A tunnel takes this only once it has passed the goodbye on to the bastion.
		_ = s.stdin.Close()
	}
	return s.client.Close()
}
