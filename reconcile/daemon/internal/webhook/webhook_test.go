package webhook

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

// These are the examples of GitHub's manual and of the Standard Webhooks libraries.
const (
	plainSecret = "It's a Secret to Everybody"
	plainBody   = "Hello, World!"
	plainSum    = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"

	signingToken = "whsec_" + "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	signedBody   = `{"test": 2432232314}`
	signature    = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
)

type hook struct {
	*Handler
	clock time.Time
	woken int
}

func newHook(secret string) *hook {
	h := &hook{clock: time.Unix(1614265330, 0)}
	h.Handler = New(secret, func() { h.woken++ })
	h.now = func() time.Time { return h.clock }
	return h
}

func call(t *testing.T, body io.Reader, headers ...string) *http.Request {
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/webhook", body)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return request
}

// expect also checks that the loop is woken by an accepted call, and by no other.
func (h *hook) expect(t *testing.T, code int, request *http.Request) {
	t.Helper()
	answer := httptest.NewRecorder()
	h.woken = 0
	h.ServeHTTP(answer, request)
	if answer.Code != code || (h.woken == 1) != (code == http.StatusAccepted) {
		t.Errorf("got %d %q and %d wakes, want %d", answer.Code, answer.Body, h.woken, code)
	}
}

func TestOnlyThoseWhoKnowTheSecretWakeTheLoop(t *testing.T) {
	standard := func(signature string) []string {
		return []string{
			"webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek", "webhook-timestamp", "1614265330",
			"webhook-signature", signature,
		}
	}
	for name, c := range map[string]struct {
		secret, body string
		headers      []string
		code         int
	}{
		"GitHub": {
			plainSecret, plainBody, []string{"X-Hub-Signature-256", "sha256=" + plainSum}, 202,
		},
		"GitHub, another secret": {"other", plainBody, []string{"X-Hub-Signature-256", "sha256=" + plainSum}, 401},
		"GitHub, another body": {
			plainSecret, "Hello", []string{"X-Hub-Signature-256", "sha256=" + plainSum}, 401,
		},
		"GitHub, half a sum": {
			plainSecret, plainBody, []string{"X-Hub-Signature-256", "sha256=" + plainSum[:32]}, 401,
		},
		"Gitea":               {plainSecret, plainBody, []string{"X-Gitea-Signature", plainSum}, 202},
		"Gitea, another body": {plainSecret, "", []string{"X-Gitea-Signature", plainSum}, 401},
		"Gitea without a secret": {
			plainSecret, plainBody, []string{"X-Gitea-Signature", "", "X-Hub-Signature-256", "sha256="}, 401,
		},
		"GitLab":                     {plainSecret, "{}", []string{"X-Gitlab-Token", plainSecret}, 202},
		"GitLab, another token":      {plainSecret, "{}", []string{"X-Gitlab-Token", plainSecret + "!"}, 401},
		"GitLab, signed":             {signingToken, signedBody, standard(signature), 202},
		"GitLab, signed twice":       {signingToken, signedBody, standard("v1,AAAA " + signature), 202},
		"GitLab, signed, other body": {signingToken, "{}", standard(signature), 401},
		"GitLab, signed, no key":     {plainSecret, signedBody, standard(signature), 401},
		"GitLab, with both": {
			plainSecret, signedBody, append(standard(signature), "X-Gitlab-Token", plainSecret), 202,
		},
		"nobody": {plainSecret, plainBody, nil, 401},
	} {
		t.Run(name, func(t *testing.T) {
			newHook(c.secret).expect(t, c.code, call(t, strings.NewReader(c.body), c.headers...))
		})
	}

	late := newHook(signingToken)
	late.clock = late.clock.Add(6 * time.Minute)
	late.expect(t, 401, call(t, strings.NewReader(signedBody), standard(signature)...))
}

func TestTheSizeIsLimitedWhetherOrNotItIsAnnounced(t *testing.T) {
	h, body := newHook(plainSecret), make([]byte, maxBody+1)
	h.expect(t, 202, call(t, bytes.NewReader(body[1:]), "X-Gitlab-Token", plainSecret))
	h.expect(t, 413, call(t, bytes.NewReader(body)))
	h.expect(t, 413, call(t, io.MultiReader(bytes.NewReader(body)), "X-Gitlab-Token", plainSecret))
	h.expect(t, 413, call(t, io.MultiReader(bytes.NewReader(body)), "X-Gitea-Signature", plainSum))
	h.expect(t, 400, call(t, iotest.ErrReader(io.ErrUnexpectedEOF), "X-Gitea-Signature", plainSum))
}

func TestTheRateIsLimitedForEachSender(t *testing.T) {
	h := newHook(plainSecret)
	good := func() *http.Request { return call(t, nil, "X-Gitlab-Token", plainSecret) }
	for range burst {
		h.expect(t, 401, call(t, nil, "X-Gitlab-Token", "a typo"))
	}
	h.expect(t, 429, good())

	other := good()
	for last := byte('1'); h.limitOf(other) == h.limitOf(good()); last++ {
		other.RemoteAddr = "198.51.100." + string(last) + ":1234"
	}
	h.expect(t, 202, other)

	h.clock = h.clock.Add(time.Second)
	h.expect(t, 202, good())
	h.expect(t, 429, good())
}
