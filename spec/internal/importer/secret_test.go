package importer

import "testing"

func TestWhatMayBeASecret(t *testing.T) {
	for _, name := range []string{
		"PASSWD", "a-password", "Passphrase", "db-pass", "pwd", "Secret", "a.token", "credentials", "API_KEY",
		"licenseKey",
	} {
		if !mayBeSecret(name, "a") || !mayBeSecret("a", "b,"+name+"=c") {
			t.Errorf("%s is not taken for a secret's name", name)
		}
	}
	for value, want := range map[string]bool{
		"-----BEGIN KEY": true, "me:a@b": true, "https://a?b": true, "eyJhbGc.a": true, "Bearer a": true,
		"A=true,token=b": true,
		"a@b":            false, "https://a/b": false, "key=a": false, "bypass=a": false, "TokenCleanUp=True": false,
		"TokenCleanUp=false": false,
	} {
		if got := mayBeSecret("a", value); got != want {
			t.Errorf("%q: got %t, want %t", value, got, want)
		}
	}
}
