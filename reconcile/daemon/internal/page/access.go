package page

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Restrict lets through requests that have the token, as a bearer token or as the
// password of a browser's login. When the token is empty, it lets through this machine's alone.
func Restrict(token string, next http.Handler) http.Handler {
	if token == "" {
		return requireLocal(next)
	}
	// Digests are of one length, so the time of a comparison does not tell the token's.
	want := sha256.Sum256([]byte(token))
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if got := sha256.Sum256([]byte(tokenOf(request))); subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
			next.ServeHTTP(w, request)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="Keelson", charset="UTF-8"`)
		http.Error(w, "give the page's token as the password, with any user name, or as a bearer token",
			http.StatusUnauthorized)
	})
}

func tokenOf(request *http.Request) string {
	if scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	_, password, _ := request.BasicAuth()
	return password
}

func requireLocal(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if isLocal(request) {
			next.ServeHTTP(w, request)
			return
		}
		http.Error(w, "without a token, the status and its page are served only on Keelson's own machine, "+
			"at localhost or 127.0.0.1, and not through a proxy; "+
			"use an SSH tunnel, or start Keelson with KEELSON_PAGE_TOKEN or --page-token-file", http.StatusForbidden)
	})
}

// isLocal also looks at the name that was asked for, since any website can make its own resolve to loopback.
func isLocal(request *http.Request) bool {
	peer, _ := netip.ParseAddrPort(request.RemoteAddr)
	name := (&url.URL{Host: request.Host}).Hostname()
	address, _ := netip.ParseAddr(name)
	return peer.Addr().IsLoopback() && (address.IsLoopback() || strings.EqualFold(name, "localhost")) &&
		!isProxied(request)
}

// isProxied looks for what a proxy on this machine leaves behind. No browser speaks HTTP/1.0, but some proxies do.
func isProxied(request *http.Request) bool {
	for name := range request.Header {
		if strings.HasPrefix(name, "X-Forwarded-") || slices.Contains([]string{"Forwarded", "Via", "X-Real-Ip"}, name) {
			return true
		}
	}
	return !request.ProtoAtLeast(1, 1)
}
