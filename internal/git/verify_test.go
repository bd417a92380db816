package git

import (
	"os"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"golang.org/x/crypto/ssh"

	"keelson.dev/keelson/internal/expect"
)

func verify(r repo, options Options, revision string) error {
	r.t.Helper()
	options.Repo = r.dir
	source := open(r.t, options)
	commit, err := source.Resolve(r.t.Context(), revision)
	expect.OK(r.t, err)
	return source.Verify(commit)
}

func signersFile(t *testing.T, text string) Options {
	return Options{AllowedSigners: repo{t, t.TempDir()}.write("signers", text)}
}

func keyText(key ssh.Signer) string { return string(ssh.MarshalAuthorizedKey(key.PublicKey())) }

func signingRepo(t *testing.T) repo {
	r := newRepo(t)
	r.git("config", "gpg.format", "ssh")
	return r
}

// rewritten stores HEAD's commit with one edit.
func (r repo) rewritten(from, to string) string {
	text := strings.Replace(r.git("cat-file", "commit", "HEAD"), from, to, 1) + "\n"
	return r.run(text, "git", "hash-object", "-t", "commit", "-w", "--literally", "--stdin")
}

func TestSSHSignatures(t *testing.T) {
	t.Parallel()
	r := signingRepo(t)
	unsigned := r.commit("unsigned")
	expect.OK(t, verify(r, Options{}, unsigned))
	strangerFile, _ := newKey(t, "ed25519")
	stranger := r.commit("stranger", "-S"+strangerFile)
	for _, kind := range []string{"ed25519", "ecdsa", "rsa"} {
		file, key := newKey(t, kind)
		options := signersFile(t, "# the team\nops@example.com "+keyText(key))
		expect.OK(t, verify(r, options, r.commit(kind, "-S"+file)))
		wantError(t, verify(r, options, unsigned), ErrSignature, "no signature")
		wantError(t, verify(r, options, stranger), ErrSignature, "does not allow")
		for from, to := range map[string]string{
			"\n\n" + kind: "\n\nother", "\ngpgsig": "\nextra header\ngpgsig", "author Ops": "author  Ops",
		} {
			wantError(t, verify(r, options, r.rewritten(from, to)), ErrSignature, "does not hold")
		}
	}
}

func TestAllowedSigners(t *testing.T) {
	t.Parallel()
	r := signingRepo(t)
	file, key := newKey(t, "ed25519")
	r.commit("one", "-S"+file)
	for start, allowed := range map[string]bool{
		`"a b,c" namespaces="file,g*"`:                    true,
		`a valid-after="20200101",valid-before=29990101Z`: true,
		"\ufeff# saved on Windows\r\n\r\na\t":             true,
		`a namespaces="*,!git"`:                           false,
		`a valid-before="20200101"`:                       false,
		`a valid-after="29990101"`:                        false,
		`a cert-authority`:                                false,
	} {
		if err := verify(r, signersFile(t, start+" "+keyText(key)), "HEAD"); (err == nil) != allowed {
			t.Errorf("%s: got %v", start, err)
		}
	}
	for text, words := range map[string]string{
		"# nobody\n": "no key", keyText(key): "line 1", "a odd " + keyText(key): "unknown",
		"a valid-after=May " + keyText(key): "not a time",
	} {
		options := signersFile(t, text)
		options.Repo = r.dir
		_, err := Open(options)
		wantError(t, err, nil, words)
	}
}

func TestSSHCertificateSignature(t *testing.T) {
	t.Parallel()
	r := signingRepo(t)
	authorityFile, authority := newKey(t, "ed25519")
	file, _ := newKey(t, "ed25519")
	r.run("", "ssh-keygen", "-s", authorityFile, "-I", "ops", "-n", "ops@example.com", file+".pub")
	r.commit("one", "-S"+file+"-cert.pub")
	expect.OK(t, verify(r, signersFile(t, "*@example.com cert-authority "+keyText(authority)), "HEAD"))
	wantError(t, verify(r, signersFile(t, "*@example.org cert-authority "+keyText(authority)), "HEAD"), ErrSignature)
}

func TestKeysComeFromOutsideAndAreReadAfresh(t *testing.T) {
	t.Parallel()
	r := signingRepo(t)
	file, key := newKey(t, "ed25519")
	inside := r.write("keys/signers", "a "+keyText(key))
	r.commit("one", "-S"+file)
	link := t.TempDir() + "/link"
	expect.OK(t, os.Symlink(inside, link))
	for _, path := range []string{inside, link} {
		_, err := Open(Options{Repo: r.dir, AllowedSigners: path})
		wantError(t, err, nil, "lies in the repository")
	}

	options := signersFile(t, "a "+keyText(key))
	options.Repo = r.dir
	source := open(t, options)
	commit := wantHead(t, source, "one")
	expect.OK(t, source.Verify(commit))
	expect.OK(t, os.Remove(options.AllowedSigners))
	wantError(t, source.Verify(commit), ErrSignature)
}

func newPGPKey(t *testing.T) (entity *openpgp.Entity, binary, armoured string) {
	entity, err := openpgp.NewEntity("Ops", "", "ops@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	expect.OK(t, err)
	var plain, text strings.Builder
	expect.OK(t, entity.Serialize(&plain))
	encoder, err := armor.Encode(&text, openpgp.PublicKeyType, nil)
	expect.OK(t, err)
	expect.OK(t, entity.Serialize(encoder))
	expect.OK(t, encoder.Close())
	return entity, plain.String(), text.String() + "\n"
}

func TestPGPSignatures(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("one")
	entity, binary, armoured := newPGPKey(t)
	_, _, other := newPGPKey(t)
	var signature strings.Builder
	expect.OK(t,
		openpgp.ArmoredDetachSign(&signature, entity, strings.NewReader(r.git("cat-file", "commit", "HEAD")+"\n"), nil))
	r.git("reset", r.rewritten("\n\n", "\ngpgsig "+strings.ReplaceAll(signature.String(), "\n", "\n ")+"\n\n"))

	keyring := func(text string) Options { return Options{GPGKeyring: repo{t, t.TempDir()}.write("keyring", text)} }
	for _, text := range []string{binary, other + armoured, strings.ReplaceAll(armoured, "\n", "\r\n")} {
		expect.OK(t, verify(r, keyring(text), "HEAD"))
	}
	wantError(t, verify(r, keyring(other), "HEAD"), ErrSignature, "not in --gpg-keyring")
	wantError(t, verify(r, keyring(binary), r.rewritten("\n\none", "\n\ntwo")), ErrSignature, "does not hold")
	_, err := Open(Options{Repo: r.dir, GPGKeyring: keyring("rubbish").GPGKeyring})
	wantError(t, err, nil, "gpg --export")
}
