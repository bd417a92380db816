package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"sync"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"keelson.dev/keelson/internal/input"
)

// knownHosts checks host keys against known_hosts files as they are now.
type knownHosts struct {
	acceptNew bool

	mu sync.Mutex
	// db is parsed from these files, with these contents.
	db    *knownhosts.HostKeyDB
	files []string
	texts [][]byte
}

func (k *knownHosts) load(files []string) (*knownhosts.HostKeyDB, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var present []string
	var texts [][]byte
	for _, file := range files {
		text, err := input.ReadFile(file, input.Large)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("read the known hosts: %w", err)
		}
		present, texts = append(present, file), append(texts, text)
	}
	if k.db == nil || !slices.Equal(present, k.files) || !slices.EqualFunc(texts, k.texts, bytes.Equal) {
		db, err := knownhosts.NewDB(present...)
		if err != nil {
			return nil, fmt.Errorf("read the known hosts: %w; correct or delete that line", err)
		}
		k.db, k.files, k.texts = db, present, texts
	}
	return k.db, nil
}

// entriesFor lists h's own keys, and the authorities that may vouch for it.
func entriesFor(db *knownhosts.HostKeyDB, h hop) []knownhosts.PublicKey {
	authorities := slices.DeleteFunc(db.HostKeys(h.knownWithoutPort()), func(key knownhosts.PublicKey) bool {
		return !key.Cert
	})
	return append(db.HostKeys(h.knownAs()), authorities...)
}

// algorithms puts the key types that are known for h first, since the library
// would choose without looking. The others follow, so that a host with none of
// the known types is reported as changed, with a fingerprint.
func (k *knownHosts) algorithms(h hop) ([]string, error) {
	db, err := k.load(h.trustedFiles())
	if err != nil {
		return nil, err
	}
	var certificates, plain []string
	for _, key := range entriesFor(db, h) {
		switch {
		case key.Cert:
			// An authority of one type may sign keys of any.
			certificates = []string{
				ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
				ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
			}
		case key.Type() == ssh.KeyAlgoRSA:
			plain = append(plain, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		default:
			plain = append(plain, key.Type())
		}
	}
	var known, others []string
	for _, algorithm := range []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512,
		ssh.KeyAlgoRSASHA256,
	} {
		if slices.Contains(plain, algorithm) {
			known = append(known, algorithm)
		} else {
			others = append(others, algorithm)
		}
	}
	return slices.Concat(certificates, known, others), nil
}

func (k *knownHosts) verify(ctx context.Context, h hop, key ssh.PublicKey) error {
	unknown, err := k.check(h, key)
	if !unknown || !k.acceptNew {
		return err
	}
	return withDirectoryLock(ctx, h.knownHostsFiles[0], func(file string) error {
		// Another dial or process may have recorded a key since.
		if unknown, err := k.check(h, key); !unknown {
			return err
		}
		return rewrite(file, h, plainKey(key))
	})
}

// check says why key is not trusted for h, and whether that is for want of any entry.
func (k *knownHosts) check(h hop, key ssh.PublicKey) (unknown bool, err error) {
	db, err := k.load(h.trustedFiles())
	if err != nil {
		return false, err
	}
	lookup := func(key ssh.PublicKey) error { return db.HostKeyCallback()(h.knownAs(), &net.TCPAddr{}, key) }
	certificateErr := lookup(key)
	_, certified := key.(*ssh.Certificate)
	if certified && certificateErr != nil && db.HostKeyCallback()(h.knownWithoutPort(), &net.TCPAddr{}, key) == nil {
		certificateErr = nil
	}
	if certificateErr == nil {
		return false, nil
	}
	if certificate, ok := key.(*ssh.Certificate); ok {
		if revoked, ok := errors.AsType[*xknownhosts.RevokedError](lookup(certificate.SignatureKey)); ok {
			return false, fmt.Errorf(
				"%w: %s presents a certificate of an authority that %s:%d revokes; give the host a new one",
				ErrHostKey, h.address(), revoked.Revoked.Filename, revoked.Revoked.Line)
		}
	}
	// Like OpenSSH, fall back from a certificate to the key in it.
	if err = lookup(plainKey(key)); err == nil {
		return false, nil
	}

	presented := fmt.Sprintf("%s presents the %s key %s",
		h.address(), plainKey(key).Type(), ssh.FingerprintSHA256(plainKey(key)))
	remedy := h.trustRemedy(HostKey{plainKey(key)})
	if revoked, ok := errors.AsType[*xknownhosts.RevokedError](err); ok {
		return false, fmt.Errorf("%w: %s, which %s:%d revokes; give the host a new key",
			ErrHostKey, presented, revoked.Revoked.Filename, revoked.Revoked.Line)
	}
	if _, ok := key.(*ssh.Certificate); ok {
		return false, fmt.Errorf("%w: %s in a certificate that is not valid (%w); renew the certificate, or %s",
			ErrHostKey, presented, certificateErr, remedy)
	}
	if mismatch, ok := errors.AsType[*xknownhosts.KeyError](err); ok && len(mismatch.Want) > 0 {
		// The library lists authorities among the host's own keys.
		entries := db.HostKeys(h.knownAs())
		own := slices.IndexFunc(mismatch.Want, func(want xknownhosts.KnownKey) bool {
			return slices.ContainsFunc(entries, func(entry knownhosts.PublicKey) bool {
				return !entry.Cert && sameKey(entry, want.Key)
			})
		})
		want := mismatch.Want[max(own, 0)]
		if own < 0 {
			return false, fmt.Errorf("%w: %s without a certificate of the authority in %s:%d; give the host one, "+
				"or check the fingerprint, then %s",
				ErrHostKey, presented, want.Filename, want.Line, remedy)
		}
		return false, fmt.Errorf("%w: the key has changed: %s, but %s:%d has %s. Someone may be intercepting the "+
			"connection; if the host was reinstalled, %s",
			ErrHostKey, presented, want.Filename, want.Line, ssh.FingerprintSHA256(want.Key), remedy)
	}
	return knownhosts.IsHostUnknown(err), fmt.Errorf("%w: %s, which is unknown; check the fingerprint, then %s",
		ErrHostKey, presented, remedy)
}
