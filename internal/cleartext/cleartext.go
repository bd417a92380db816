// Package cleartext keeps passwords and tokens off plain HTTP. Loopback is exempt: what goes there stays on the
// machine.
package cleartext

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
)

// ErrRefused means that credentials would have crossed a network unencrypted.
var ErrRefused = errors.New("a password or token is never sent over http://, except to loopback")

// Check fails with ErrRefused unless credentials may be sent to the address.
func Check(address *url.URL) error {
	// These are the hosts that net/http never hands to a proxy. What another name resolves to can change.
	ip, _ := netip.ParseAddr(address.Hostname())
	if address.Scheme == "https" || ip.IsLoopback() || address.Hostname() == "localhost" {
		return nil
	}
	return fmt.Errorf("%w; reach %s with https:// or through a tunnel, or give no credentials",
		ErrRefused, address.Host)
}

// Transport checks each request that carries credentials. That covers redirects, on which net/http keeps them for the
// same host whatever the scheme.
type Transport struct{ Next http.RoundTripper }

// RoundTrip implements http.RoundTripper.
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	err := Check(request.URL)
	if err == nil || request.Header.Get("Authorization") == "" {
		return t.Next.RoundTrip(request)
	}
	if request.Body != nil {
		request.Body.Close()
	}
	return nil, err
}

// CheckRedirect is an http.Client's, for downloads. It keeps one that has reached HTTPS from leaving it.
func CheckRedirect(next *http.Request, earlier []*http.Request) error {
	const maxRedirects = 10
	switch {
	case earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("redirected from HTTPS to plain HTTP")
	case len(earlier) >= maxRedirects:
		return errors.New("too many redirects")
	}
	return nil
}
