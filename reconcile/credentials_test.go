package reconcile

import (
	"errors"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/cleartext"
)

// Nothing is contacted here: the refusal comes when the options are checked.
func TestNoCredentialIsTakenForPlainHTTP(t *testing.T) {
	token := GitOptions{Token: "hush"}
	for name, c := range map[string]struct {
		options Options
		notify  string
		refused bool
	}{
		"a token":                {options: Options{Repo: "http://git.invalid/a", Git: token}, refused: true},
		"a password in the URL":  {options: Options{Repo: "HTTP://me:hush@git.invalid/a"}, refused: true},
		"a token as the user":    {options: Options{Repo: "http://hush@git.invalid/a"}, refused: true},
		"the state's token":      {options: Options{State: "git+http://git.invalid/a#state", Git: token}, refused: true},
		"the state's password":   {options: Options{State: "git+http://me:hush@git.invalid/a#state"}, refused: true},
		"a mirror's password":    {options: Options{Artifacts: "http://me:hush@mirror.invalid"}, refused: true},
		"a receiver's password":  {notify: "http://me:hush@chat.invalid/hook", refused: true},
		"no credentials":         {options: Options{Repo: "http://git.invalid/a", Artifacts: "http://mirror.invalid"}},
		"a receiver without any": {notify: "http://chat.invalid/hook"},
		"HTTPS":                  {options: Options{Repo: "https://git.invalid/a", Git: token}},
		"loopback":               {options: Options{Repo: "http://localhost/a", Git: token, Artifacts: "http://me:hush@[::1]"}},
	} {
		t.Run(name, func(t *testing.T) {
			if site := newSite(t); c.options.State == "" {
				c.options.State = site.options.State
			}
			r, err := New(c.options)
			if err == nil {
				defer r.Close()
				_, err = r.executor()
			}
			if err == nil {
				_, err = r.Service(ServiceOptions{Notify: c.notify})
			}
			if errors.Is(err, cleartext.ErrRefused) != c.refused || err != nil && (!c.refused || strings.Contains(err.Error(), "hush")) {
				t.Errorf("got %v", err)
			}
		})
	}
}
