package daemon

import (
	"errors"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/cleartext"
	"keelson.dev/keelson/reconcile"
)

// Nothing is contacted here: the refusal comes when the options are checked.
func TestNoCredentialIsTakenForPlainHTTP(t *testing.T) {
	token := reconcile.GitOptions{Token: "hush"}
	for name, c := range map[string]struct {
		options reconcile.Options
		notify  string
		refused bool
	}{
		"a token":               {options: reconcile.Options{Repo: "http://git.invalid/a", Git: token}, refused: true},
		"a password in the URL": {options: reconcile.Options{Repo: "HTTP://me:hush@git.invalid/a"}, refused: true},
		"a token as the user":   {options: reconcile.Options{Repo: "http://hush@git.invalid/a"}, refused: true},
		"the state's token": {
			options: reconcile.Options{State: "git+http://git.invalid/a#state", Git: token}, refused: true,
		},
		"the state's password": {
			options: reconcile.Options{State: "git+http://me:hush@git.invalid/a#state"}, refused: true,
		},
		"a mirror's password": {
			options: reconcile.Options{Artifacts: "http://me:hush@mirror.invalid"}, refused: true,
		},
		"a receiver's password": {notify: "http://me:hush@chat.invalid/hook", refused: true},
		"no credentials": {
			options: reconcile.Options{Repo: "http://git.invalid/a", Artifacts: "http://mirror.invalid"},
		},
		"a receiver without any": {notify: "http://chat.invalid/hook"},
		"HTTPS":                  {options: reconcile.Options{Repo: "https://git.invalid/a", Git: token}},
		"loopback": {
			options: reconcile.Options{Repo: "http://localhost/a", Git: token, Artifacts: "http://me:hush@[::1]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if site := newSite(t); c.options.State == "" {
				c.options.State = site.options.State
			}
			r, err := reconcile.New(c.options)
			if err == nil {
				defer r.Close()
				var session *reconcile.Session
				if session, err = r.Open(false); err == nil {
					defer session.Close()
				}
			}
			if err == nil {
				_, err = New(r, Options{Notify: c.notify})
			}
			if errors.Is(err, cleartext.ErrRefused) != c.refused ||
				err != nil && (!c.refused || strings.Contains(err.Error(), "hush")) {
				t.Errorf("got %v", err)
			}
		})
	}
}
