package git

import (
	"fmt"
	"net/url"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func TestAnErrorShowsNoEscapedToken(t *testing.T) {
	const token = `hush "now"/`
	_, secrets := basicAuth(nil, Options{Token: token})
	said := fmt.Errorf("%q %s %s", token, url.QueryEscape(token), url.PathEscape(token))
	expect.Same(t, `"***" *** ***`, withoutSecrets(said, secrets).Error())
}
