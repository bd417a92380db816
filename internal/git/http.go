package git

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"keelson.dev/keelson/internal/cleartext"
	"keelson.dev/keelson/internal/input"
)

// defaultUsername is what GitHub asks for beside a token; GitLab and Gitea take any name.
const defaultUsername = "x-access-token"

func overHTTP(address *url.URL, options Options) (endpoint, error) {
	roots, err := trustedCAs(options.CAFile)
	if err != nil {
		return endpoint{}, err
	}
	auth, secrets := basicAuth(address.User, options)
	if err := cleartext.Check(address); err != nil && auth != nil {
		return endpoint{}, err
	}
	bare := *address
	bare.User = nil
	bare.Path, bare.RawPath = strings.TrimSuffix(bare.Path, "/"), ""
	parsed, err := transport.NewEndpoint(bare.String())
	if err != nil {
		return endpoint{}, err
	}
	// go-git pastes the path into a URL as it is.
	parsed.Path = bare.EscapedPath()
	// A connection kept from the last poll may have died unnoticed, so each session has its own.
	fresh := func() (transport.Transport, *http.Transport) {
		connections := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}}
		return githttp.NewClient(&http.Client{Transport: cleartext.Transport{Next: connections}}), connections
	}
	// go-git rewrites the address when it is redirected, so each gets a copy.
	return endpoint{
		secrets: secrets,
		connect: func(context.Context) (session, error) {
			client, connections := fresh()
			opened, err := client.NewUploadPackSession(new(*parsed), auth)
			return httpSession{opened, connections}, err
		},
		connectToPush: func(context.Context) (pushSession, error) {
			client, connections := fresh()
			opened, err := client.NewReceivePackSession(new(*parsed), auth)
			return httpPushSession{opened, connections}, err
		},
	}, nil
}

type httpSession struct {
	transport.UploadPackSession
	connections *http.Transport
}

func (s httpSession) Close() error {
	defer s.connections.CloseIdleConnections()
	return s.UploadPackSession.Close()
}

type httpPushSession struct {
	transport.ReceivePackSession
	connections *http.Transport
}

func (s httpPushSession) Close() error {
	defer s.connections.CloseIdleConnections()
	return s.ReceivePackSession.Close()
}

func basicAuth(inURL *url.Userinfo, options Options) (transport.AuthMethod, []string) {
	password, _ := inURL.Password()
	password = cmp.Or(strings.TrimSpace(options.Token), password)
	if password == "" && inURL.Username() == "" {
		return nil, nil
	}
	auth := &githttp.BasicAuth{
		Username: cmp.Or(options.Username, inURL.Username(), defaultUsername), Password: password,
	}
	// With no password, the name is the token.
	secret := cmp.Or(password, auth.Username)
	header := base64.StdEncoding.EncodeToString([]byte(auth.Username + ":" + auth.Password))
	return auth, []string{header, secret}
}

// trustedCAs returns nil, which means the system's CAs, when there is none to add.
func trustedCAs(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	certificates, err := input.ReadFile(file, input.Small)
	if err != nil {
		return nil, fmt.Errorf("read the git server's CA: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("%s holds no certificate; give the git server's CA in PEM form", file)
	}
	return roots, nil
}

func httpRemedy(err error) string {
	var request *url.Error
	switch {
	case errors.Is(err, cleartext.ErrRefused):
		return "the server redirects there"
	case errors.Is(err, transport.ErrAuthenticationRequired), errors.Is(err, transport.ErrAuthorizationFailed):
		return "give a token that may read the repository"
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return "check the URL, and that the token may read the repository"
	case errors.Is(err, pktline.ErrInvalidPktLen):
		return "it does not answer as a git server: check the URL, and any proxy or sign-in page before it"
	case errors.As(err, &x509.UnknownAuthorityError{}):
		return "give the certificate of the server's CA"
	case errors.As(err, &request):
		return "check the URL, and that the server can be reached"
	}
	return ""
}
