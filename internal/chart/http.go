package chart

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"keelson.dev/keelson/internal/cleartext"
	"keelson.dev/keelson/internal/input"
)

var errNotFound = errors.New("status 404")

// doer is an HTTP client, with or without a registry's way of logging in.
type doer interface {
	Do(*http.Request) (*http.Response, error)
}

func httpClient(transport loginTransport) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: cleartext.CheckRedirect}
}

// fetch reads one URL. Its errors name only the host: a URL may carry a signature, and an answer may echo a login.
func (h *hosts) fetch(ctx context.Context, client doer, address *url.URL, header http.Header) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, h.requestError(ctx, address.Host, err)
	}
	if header != nil {
		request.Header = header
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, h.requestError(ctx, address.Host, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, h.statusError(response.Request.URL.Host, response.StatusCode)
	}
	data, err := input.Read(response.Body, input.Large)
	if err != nil {
		return nil, fmt.Errorf("download from %s: %w", address.Host, cmp.Or(context.Cause(ctx), err))
	}
	return data, nil
}

func (h *hosts) requestError(ctx context.Context, host string, err error) error {
	if errors.Is(err, auth.ErrBasicCredentialNotFound) {
		return h.statusError(host, http.StatusUnauthorized)
	}
	if refused, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return h.statusError(refused.URL.Host, refused.StatusCode)
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if errors.Is(err, cleartext.ErrRefused) {
		return err
	}
	remedy := "check the network and HTTPS_PROXY, or give the chart with --artifacts"
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		remedy = "for a private CA, give the host an entry with ca in registries"
	}
	return fmt.Errorf("reach %s: %w; %s", host, cmp.Or(context.Cause(ctx), err), remedy)
}

func (h *hosts) statusError(host string, status int) error {
	denied := status == http.StatusUnauthorized || status == http.StatusForbidden
	missing := status == http.StatusNotFound || status == http.StatusGone
	switch variable := h.missingPassword(host); {
	// Some servers hide what is private behind a 404.
	case variable != "" && (denied || missing):
		return fmt.Errorf("the login for %s needs the environment variable %s; set it", host, variable)
	case missing:
		return fmt.Errorf("%s answered with %w", host, errNotFound)
	case denied && h.entry(host).Username == "":
		return fmt.Errorf("%s denied access (status %d); check the chart's name, or give %[1]s a login in registries",
			host, status)
	case denied:
		return fmt.Errorf("%s denied access (status %d); check its login in registries, and the chart's name",
			host, status)
	}
	return fmt.Errorf("%s answered with status %d; try again later", host, status)
}

func checkDigest(archive []byte, want, source string) error {
	if got := Checksum(archive); got != want {
		return fmt.Errorf("the download has SHA-256 %s, but %s says %.64q; it was discarded: try again, "+
			"and check the repository and any proxy", got, source, want)
	}
	return nil
}
