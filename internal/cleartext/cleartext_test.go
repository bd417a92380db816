package cleartext

import (
	"errors"
	"net/http"
	"net/url"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func TestOnlyHTTPSAndLoopbackMayHaveCredentials(t *testing.T) {
	for address, refused := range map[string]bool{
		"https://example.com": false, "http://localhost:3000": false, "http://127.0.0.2": false,
		"http://[::1]:80":    false,
		"http://example.com": true, "HTTP://example.com": true, "http://10.0.0.1": true, "http://0.0.0.0": true,
		"http://localhost.example.com": true, "http://127.0.0.1.example.com": true,
		"http://localhost@example.com": true,
	} {
		if err := Check(expect.Must(url.Parse(address))); errors.Is(err, ErrRefused) != refused {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

// downgrading answers without a network, and sends each HTTPS request on to plain HTTP.
type downgrading struct{ plain []string }

func (d *downgrading) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme == "https" {
		header := http.Header{"Location": {"http://example.com/next"}}
		return &http.Response{StatusCode: http.StatusFound, Header: header, Body: http.NoBody}, nil
	}
	d.plain = append(d.plain, request.Header.Get("Authorization"))
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestARedirectTakesNoCredentialsToPlainHTTP(t *testing.T) {
	server := &downgrading{}
	client := http.Client{Transport: Transport{Next: server}}
	for authorization, refused := range map[string]bool{"Bearer hush": true, "": false} {
		request := expect.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, "https://example.com", nil))
		request.Header.Set("Authorization", authorization)
		response, err := client.Do(request)
		if err == nil {
			response.Body.Close()
		}
		expect.Same(t, refused, errors.Is(err, ErrRefused))
	}
	expect.Same(t, []string{""}, server.plain)
}
