package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"keelson.dev/keelson/internal/cleartext"
)

// Receiver is the webhook that messages go to.
type Receiver struct {
	url    string
	client *http.Client
}

// NewReceiver checks the URL, and contacts nothing.
func NewReceiver(address string) (*Receiver, error) {
	address = strings.TrimSpace(address)
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil, errors.New("the URL to notify is not valid; write it as https://HOST/PATH")
	}
	// Even the host stays out of the error, as the URL is a secret.
	if parsed.User != nil && cleartext.Check(parsed) != nil {
		return nil, fmt.Errorf("the URL to notify has a login, and %w; use https://", cleartext.ErrRefused)
	}
	return &Receiver{url: address, client: &http.Client{
		// Messages are rare, so a kept connection would be dead by the next.
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		// A redirect would carry the URL off as its referrer, and turn the post into a GET that seems to succeed.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// errRejected is a message that will never be taken, and must not hold up the others.
var errRejected = errors.New("the receiver rejects the message, which is dropped; it must take Slack's JSON")

// Deliver posts the unsent messages in order, and takes them off the outbox.
// It stops at a failure that a later try may overcome.
func (r *Receiver) Deliver(ctx context.Context, outbox *Outbox) (err error) {
	for ; len(outbox.Unsent) > 0; outbox.Unsent = outbox.Unsent[1:] {
		if failed := r.post(ctx, outbox.Unsent[0]); errors.Is(failed, errRejected) {
			err = failed
		} else if failed != nil {
			return fmt.Errorf("%w; check the URL, and a later pass tries again", failed)
		}
	}
	return err
}

func (r *Receiver) post(ctx context.Context, message string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(payload(message)))
	if err != nil {
		return redact(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := r.client.Do(request)
	if err != nil {
		return redact(err)
	}
	// The body is not quoted, since error pages repeat the path.
	response.Body.Close()
	switch code := response.StatusCode; {
	case code/100 == 2:
		return nil
	case code == http.StatusBadRequest, code == http.StatusRequestEntityTooLarge:
		return errRejected
	default:
		return fmt.Errorf("the receiver answers %d %s", code, http.StatusText(code))
	}
}

// redact names the kind of failure in words of our own. Those of net/http quote the URL.
func redact(err error) error {
	var number syscall.Errno
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("the receiver did not answer in time")
	case errors.As(err, new(*net.DNSError)):
		return errors.New("the receiver's name cannot be resolved")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("the receiver's certificate is not trusted (SSL_CERT_FILE names a private CA)")
	case errors.As(err, &number):
		return fmt.Errorf("the receiver cannot be reached: %w", number)
	}
	return errors.New("the receiver gave no valid answer")
}
