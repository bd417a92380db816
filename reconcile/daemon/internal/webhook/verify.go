package webhook

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxSkew is how far the time of a signed call may be from ours.
const maxSkew = 5 * time.Minute

// denial says why a call is not trusted. The sender is told.
type denial string

func (d denial) Error() string { return string(d) }

const (
	errAnonymous denial = "the call has no signature or token; give the webhook its secret"
	errWrong     denial = "the signature or token does not match Keelson's webhook secret"
	errStale     denial = "the call's timestamp is more than five minutes off; check both clocks"
)

// verify checks a call in the way of whoever sent it. The body is streamed, never held.
func verify(secret string, header http.Header, body io.Reader, now time.Time) error {
	// GitHub puts sha256= before the same sum that Gitea sends bare.
	sum := cmp.Or(strings.TrimPrefix(header.Get("X-Hub-Signature-256"), "sha256="), header.Get("X-Gitea-Signature"))
	key, signs := signingKey(secret)
	switch token := header.Get("X-Gitlab-Token"); {
	case sum != "":
		want, err := sign([]byte(secret), body)
		return cmp.Or(err, matchAny(hex.EncodeToString(want), sum))
	case signs && header.Get("Webhook-Signature") != "":
		return verifyStandard(key, header, body, now)
	case token != "":
		if err := matchAny(secret, token); err != nil {
			return err
		}
		// A sender that is hung up on while it writes reports a failure.
		_, err := io.Copy(io.Discard, body)
		return err
	case header.Get("Webhook-Signature") != "":
		return errWrong
	}
	return errAnonymous
}

// signingKey reads a secret that is one of GitLab's signing tokens.
func signingKey(secret string) ([]byte, bool) {
	encoded, marked := strings.CutPrefix(secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	return key, marked && err == nil && len(key) > 0
}

// verifyStandard follows the Standard Webhooks specification, as GitLab does with a signing token.
func verifyStandard(key []byte, header http.Header, body io.Reader, now time.Time) error {
	stamp := header.Get("Webhook-Timestamp")
	if seconds, err := strconv.ParseInt(stamp, 10, 64); err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > maxSkew {
		return errStale
	}
	want, err := sign(key, io.MultiReader(strings.NewReader(header.Get("Webhook-Id")+"."+stamp+"."), body))
	return cmp.Or(err,
		matchAny("v1,"+base64.StdEncoding.EncodeToString(want), strings.Fields(header.Get("Webhook-Signature"))...))
}

func sign(key []byte, content io.Reader) ([]byte, error) {
	mac := hmac.New(sha256.New, key)
	_, err := io.Copy(mac, content)
	return mac.Sum(nil), err
}

// matchAny compares digests, so that its time tells nothing of the secret, not even its length.
func matchAny(want string, given ...string) error {
	wanted := sha256.Sum256([]byte(want))
	if slices.ContainsFunc(given, func(text string) bool {
		digest := sha256.Sum256([]byte(text))
		return hmac.Equal(digest[:], wanted[:])
	}) {
		return nil
	}
	return errWrong
}
