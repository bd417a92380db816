// Package webhook takes the calls that GitHub, GitLab and Gitea make after a push.
// It must not act on a payload, nor keep one: a call only wakes the loop, which asks git itself.
package webhook

import (
	"errors"
	"hash/maphash"
	"net"
	"net/http"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxBody is as much as GitHub sends.
	maxBody = 25 << 20
	// Each sender may make burst calls at once, and then one a second.
	burst = 20
)

// Handler is safe for concurrent use.
type Handler struct {
	secret string
	wake   func()
	now    func() time.Time

	// Senders are spread over a fixed number of limits, so that one cannot use up
	// the calls of all, and many cannot fill the memory.
	limits [1024]*rate.Limiter
	seed   maphash.Seed
}

// New returns a handler that calls wake for each call that knows the secret. wake must not block.
func New(secret string, wake func()) *Handler {
	h := &Handler{secret: secret, wake: wake, now: time.Now, seed: maphash.MakeSeed()}
	for i := range h.limits {
		h.limits[i] = rate.NewLimiter(rate.Every(time.Second), burst)
	}
	return h
}

func (h *Handler) limitOf(request *http.Request) *rate.Limiter {
	// An address that cannot be split is a sender like any other.
	sender, _, _ := net.SplitHostPort(request.RemoteAddr)
	return h.limits[maphash.String(h.seed, sender)%uint64(len(h.limits))]
}

// ServeHTTP limits the rate before it looks at the secret, so that guessing is slow too.
func (h *Handler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	now := h.now()
	if !h.limitOf(request).AllowN(now, 1) {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many calls; the next poll finds the commit", http.StatusTooManyRequests)
		return
	}
	var err error = &http.MaxBytesError{Limit: maxBody}
	if request.ContentLength <= maxBody {
		err = verify(h.secret, request.Header, http.MaxBytesReader(w, request.Body, maxBody), now)
	}
	switch {
	case err == nil:
		h.wake()
		w.WriteHeader(http.StatusAccepted)
	case errors.As(err, new(*http.MaxBytesError)):
		http.Error(w, "the payload is larger than 25 MiB; the next poll finds the commit",
			http.StatusRequestEntityTooLarge)
	case errors.As(err, new(denial)):
		http.Error(w, err.Error(), http.StatusUnauthorized)
	default:
		http.Error(w, "the payload was cut short", http.StatusBadRequest)
	}
}
