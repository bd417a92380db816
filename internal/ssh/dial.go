package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// connect logs in at the last hop of route, on behalf of owner.
func (p *Pool) connect(ctx context.Context, owner *link, route []hop) (*connection, error) {
	h := route[len(route)-1]
	algorithms, err := p.known.algorithms(h)
	if err != nil {
		return nil, err
	}
	offer := p.keys.offer(h)
	defer offer.close()

	var conn *connection
	err = p.reach(ctx, owner, route, func(ctx context.Context, raw net.Conn) error {
		var verdict error
		verified := false
		var first ssh.PublicKey
		transport := watched(raw)
		client, channels, requests, err := ssh.NewClientConn(transport, h.address(), &ssh.ClientConfig{
			User:              h.user,
			HostKeyAlgorithms: algorithms,
			Auth: []ssh.AuthMethod{ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
				return offer.signers(ctx), nil
			})},
			HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
				// Keys are exchanged again after each gigabyte or so, when a certificate may have expired.
				if first != nil {
					if !sameKey(plainKey(first), plainKey(key)) {
						return ErrHostKey
					}
					return nil
				}
				first, verdict = key, p.known.verify(ctx, h, key)
				verified = verdict == nil
				return verdict
			},
		})
		switch {
		case err == nil:
			conn = newConnection(h, ssh.NewClient(client, channels, requests), transport)
			go conn.watch(p.tick, &owner.silence)
			return nil
		case ctx.Err() != nil:
			return err
		case verdict != nil:
			return verdict
		case verified && !isBroken(err):
			return offer.refused(err)
		}
		return handshakeError(h, err)
	})
	return conn, err
}

func isBroken(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe)
}

func handshakeError(h hop, err error) error {
	if _, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return fmt.Errorf("%w: %s: %w; allow current algorithms in its sshd_config", ErrLogin, h.address(), err)
	}
	return fmt.Errorf("%w: %s ended the handshake (%s); %s",
		ErrUnreachable, h.address(), strings.TrimPrefix(err.Error(), "ssh: handshake failed: "),
		h.remedies().noHandshake)
}

// reach opens a stream to the last hop of route and calls handshake on it,
// both within the connect timeout. The stream stays open only on success.
func (p *Pool) reach(
	ctx context.Context, owner *link, route []hop, handshake func(context.Context, net.Conn) error,
) error {
	h := route[len(route)-1]
	if len(route) == 1 {
		return p.attempt(ctx, owner, h, handshake, func(ctx context.Context) (net.Conn, error) {
			raw, err := new(net.Dialer).DialContext(ctx, "tcp", h.address())
			if err != nil {
				return nil, fmt.Errorf("%w: %w; check the address and port, and that the host is up",
					ErrUnreachable, err)
			}
			return raw, nil
		})
	}

	bastion, err := p.bastionLink(owner, route[:len(route)-1])
	if err != nil {
		return err
	}
	_, err = withConnection(ctx, bastion, func(via *connection) (struct{}, error) {
		// Queue only once the bastion is up: all hosts then share one failed login there.
		select {
		case bastion.handshakes <- struct{}{}:
			defer func() { <-bastion.handshakes }()
		case <-ctx.Done():
			return struct{}{}, ctx.Err()
		}
		return struct{}{}, p.attempt(ctx, owner, h, handshake, func(ctx context.Context) (net.Conn, error) {
			raw, err := via.tunnel(ctx, h.address())
			if errors.Is(err, ErrRefused) || errors.Is(err, ErrNoRoute) {
				// To the caller this is a host that is down, not a tunnel of its own.
				return nil, fmt.Errorf("%w: %s; check the address and port, and that the host is up",
					ErrUnreachable, err.Error())
			}
			return raw, err
		})
	})
	return err
}

func (p *Pool) attempt(
	parent context.Context,
	owner *link,
	h hop,
	handshake func(context.Context, net.Conn) error,
	dial func(context.Context) (net.Conn, error),
) error {
	ctx, cancel := context.WithTimeout(parent, p.options.ConnectTimeout)
	defer cancel()
	raw, err := p.openStream(parent, &owner.silence, h, dial)
	if err != nil {
		return err
	}
	// The library's own timeout covers only the TCP dial.
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	if err = handshake(ctx, raw); stop() && err == nil {
		return nil
	}
	_ = raw.Close()
	switch {
	case parent.Err() != nil:
		return parent.Err()
	case ctx.Err() != nil:
		return fmt.Errorf("%w: %s took the connection, but the login did not end within %s; "+
			"check the host's load and sshd's log, and that no agent waits for a touch or a prompt",
			ErrUnreachable, h.address(), p.options.ConnectTimeout)
	}
	return err
}

func (p *Pool) openStream(
	parent context.Context, silence *silenceRecord, h hop, dial func(context.Context) (net.Conn, error),
) (net.Conn, error) {
	began, limit := time.Now(), silence.dialLimit(p.options.ConnectTimeout, p.recheck)
	ctx, cancel := context.WithTimeout(parent, limit)
	defer cancel()
	raw, err := dial(ctx)
	switch took := time.Since(began); {
	case err == nil:
		silence.answered(took)
		return raw, nil
	case parent.Err() != nil:
		return nil, parent.Err()
	case took < limit:
		// The clock decides, as a dialer may see the deadline before ctx does.
		return nil, err
	case limit == p.options.ConnectTimeout:
		silence.fellSilent()
	}
	// Without the limit in it, the text stays the same from pass to pass.
	return nil, fmt.Errorf("%w: %s does not answer; check that the host is up and that no firewall drops the port",
		ErrUnreachable, h.address())
}

// Scan fetches the target's host key, unverified and without logging in there.
// Bastions on the way are verified and logged in to as usual.
func (p *Pool) Scan(ctx context.Context, target Target) (HostKey, error) {
	route, err := p.route(target)
	if err != nil {
		return HostKey{}, err
	}
	h := route[len(route)-1]
	algorithms, err := p.known.algorithms(h)
	if err != nil {
		return HostKey{}, err
	}
	owner, err := p.hostLink(target)
	if err != nil {
		return HostKey{}, err
	}
	var found HostKey
	err = p.reach(ctx, owner, route, func(_ context.Context, raw net.Conn) error {
		keys := make(chan ssh.PublicKey, 1)
		_, _, _, err := ssh.NewClientConn(watched(raw), h.address(), &ssh.ClientConfig{
			HostKeyAlgorithms: algorithms,
			HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
				keys <- key
				return ErrHostKey
			},
		})
		select {
		case key := <-keys:
			found = HostKey{plainKey(key)}
			return nil
		default:
			return handshakeError(h, err)
		}
	})
	return found, err
}
