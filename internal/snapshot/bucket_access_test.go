package snapshot

import (
	"context"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

func TestPrivateCAAndSessionToken(t *testing.T) {
	const token = "the-session-token"
	fake := newFakeS3(t)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if given := r.Header.Get("X-Amz-Security-Token"); given != token {
			r.Header.Set("Authorization", given)
			refusal(http.StatusBadRequest, "InvalidToken")(w, r)
			return
		}
		fake.ServeHTTP(w, r)
	}))
	defer server.Close()
	options := bucketOptions(t, server.URL)
	list := func() error {
		_, err := expect.Must(newBucket(options)).files(t.Context(), "")
		return err
	}
	wantError(t, list(), nil, "give its CA with caBundle")
	options.S3.CABundle = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	options.SessionToken = "an-old-token"
	wantError(t, list(), nil, "No, *** with", "sessionToken")
	options.SessionToken = token + "\n"
	expect.OK(t, list())
}

func TestAddressing(t *testing.T) {
	for addressing, want := range map[spec.Addressing]string{
		"": "s3.test/backups/", spec.AddressByPath: "s3.test/backups/", spec.AddressByHost: "backups.s3.test/",
	} {
		asked := make(chan string, 1)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			asked <- r.Host + r.URL.Path
			w.WriteHeader(http.StatusNoContent)
		}))
		options := bucketOptions(t, "http://s3.test")
		options.S3.Addressing, options.S3.Region = addressing, "here"
		remote := expect.Must(newBucket(options))
		remote.transport.Proxy = nil
		remote.transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		}
		expect.OK(t, remote.remove(t.Context(), "a"))
		if got := <-asked; !strings.HasPrefix(got, want) {
			t.Errorf("%q asked for %s, want %s…", addressing, got, want)
		}
		server.Close()
	}
}
