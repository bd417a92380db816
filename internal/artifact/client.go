package artifact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"keelson.dev/keelson/internal/cleartext"
)

const (
	defaultStallTimeout = 30 * time.Second
	// downloadTimeout ends a download that trickles without ever stalling.
	downloadTimeout = 2 * time.Hour
	maxSumsSize     = 4 << 20
)

var errForbidden = errors.New("access denied")

// client fetches URLs. Credentials stand apart from them, so errors can show any URL.
type client struct {
	http  *http.Client
	stall time.Duration
	user  *url.Userinfo
}

func newClient(options Options) *client {
	transport := cleartext.Transport{Next: cmp.Or(options.Transport, http.DefaultTransport)}
	return &client{
		stall: cmp.Or(options.StallTimeout, defaultStallTimeout),
		http:  &http.Client{Transport: transport, Timeout: downloadTimeout, CheckRedirect: cleartext.CheckRedirect},
	}
}

// get hands the body of address to consume.
func (c *client) get(ctx context.Context, address string, consume func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.stall, func() { cancel(fmt.Errorf("no data came for %s", c.stall)) })
	defer watchdog.Stop()
	failed := func(err error) error {
		// The URL of a redirect may carry a signature.
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		return fmt.Errorf("download %s: %w; check the network and HTTPS_PROXY, or give a directory with --artifacts",
			address, cmp.Or(context.Cause(ctx), err))
	}

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return failed(err)
	}
	// Otherwise a .tar.gz served as gzip encoding would be unpacked before it is hashed.
	request.Header.Set("Accept-Encoding", "identity")
	if c.user != nil {
		password, _ := c.user.Password()
		request.SetBasicAuth(c.user.Username(), password)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return failed(err)
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return consume(&body{Reader: response.Body, watchdog: watchdog, stall: c.stall, failed: failed})
	case http.StatusNotFound, http.StatusGone:
		return fmt.Errorf("%w: %s does not exist; check that this version was released and is published there",
			ErrMissing, address)
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("download %s: %w (status %d); check the credentials, and that the file exists",
			address, errForbidden, response.StatusCode)
	}
	return fmt.Errorf("download %s: the server answered with status %d; try again later", address, response.StatusCode)
}

func (c *client) text(ctx context.Context, address string) (text []byte, err error) {
	err = c.get(ctx, address, func(body io.Reader) error {
		text, err = io.ReadAll(io.LimitReader(body, maxSumsSize+1))
		if len(text) > maxSumsSize {
			return fmt.Errorf("%w: %s is too large to be a list of checksums", ErrChecksum, address)
		}
		return err
	})
	return text, err
}

// body runs the watchdog only while it waits for the network, not for the disk.
type body struct {
	io.Reader
	watchdog *time.Timer
	stall    time.Duration
	failed   func(error) error
}

func (b *body) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.stall)
	defer b.watchdog.Stop()
	n, err := b.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.failed(err)
	}
	return n, err
}
