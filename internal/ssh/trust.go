package ssh

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"keelson.dev/keelson/internal/input"
)

const (
	lockTimeout = 10 * time.Second
	lockRetry   = 5 * time.Millisecond
)

// FirstUnknown finds the first machine on the way to the target, a bastion or the target itself,
// for which known_hosts has neither a key nor an authority. It contacts nothing.
func (p *Pool) FirstUnknown(target Target) (unknown Target, found bool, err error) {
	route, err := p.route(target)
	if err != nil {
		return Target{}, false, err
	}
	for i, h := range route {
		db, err := p.known.load(h.trustedFiles())
		switch {
		case err != nil:
			return Target{}, false, err
		case len(entriesFor(db, h)) > 0:
		case i == len(route)-1:
			return target, true, nil
		default:
			return targetAt(route[:i+1]), true, nil
		}
	}
	return Target{}, false, nil
}

// Displaced gives the fingerprints of what known_hosts trusts for the target in place of key: its older keys, and
// the authorities that should vouch for it. There are none for a new host, or a key that is trusted. It contacts
// nothing.
func (p *Pool) Displaced(target Target, key HostKey) ([]string, error) {
	route, err := p.route(target)
	if err != nil {
		return nil, err
	}
	h := route[len(route)-1]
	db, err := p.known.load(h.trustedFiles())
	if err != nil {
		return nil, err
	}
	var fingerprints []string
	for _, entry := range entriesFor(db, h) {
		fingerprint := ssh.FingerprintSHA256(entry)
		if entry.Cert {
			fingerprint += " (an authority)"
		} else if sameKey(entry, key.key) {
			return nil, nil
		}
		fingerprints = append(fingerprints, fingerprint)
	}
	slices.Sort(fingerprints)
	return slices.Compact(fingerprints), nil
}

// Trust records key for the target, in place of the target's older entries.
// Authorities, revocations, patterns and other hosts' entries stay as they are.
func (p *Pool) Trust(target Target, key HostKey) error {
	if key.key == nil {
		return errors.New("trust: no host key given")
	}
	route, err := p.route(target)
	if err != nil {
		return err
	}
	h := route[len(route)-1]
	for i, file := range h.knownHostsFiles {
		// The first file takes the key; the others only lose the old ones.
		record := key.key
		if i > 0 {
			if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
				continue
			}
			record = nil
		}
		if err := withDirectoryLock(context.Background(), file, func(file string) error {
			return rewrite(file, h, record)
		}); err != nil {
			return err
		}
	}
	// A revoked key is still refused, and the user should hear that now.
	_, err = p.known.check(h, key.key)
	return err
}

// withDirectoryLock calls change with file's real path, while no other writer of
// ours can. The lock is on the directory, because the file is replaced by rename.
func withDirectoryLock(ctx context.Context, file string, change func(file string) error) error {
	if resolved, err := filepath.EvalSymlinks(file); err == nil {
		file = resolved
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return fmt.Errorf("record a host key: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	lock := flock.New(filepath.Dir(file), flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return fmt.Errorf("record a host key: lock the directory of %s: %w", file, err)
	}
	defer lock.Close()
	return change(file)
}

// rewrite drops h's entries from file and adds key, if there is one.
func rewrite(file string, h hop, key ssh.PublicKey) error {
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("record a host key: %s is not a regular file; name another with --known-hosts", file)
	}
	old, err := input.ReadFile(file, input.Large)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("record a host key: %w", err)
	}
	name := knownhosts.Normalize(h.knownAs())
	var text strings.Builder
	hashed := false
	for line := range strings.Lines(string(old)) {
		hashed = hashed || strings.HasPrefix(line, "|")
		if kept := withoutHost(line, name); kept != "" {
			text.WriteString(strings.TrimSuffix(kept, "\n") + "\n")
		}
	}
	if key != nil {
		if hashed {
			name = xknownhosts.HashHostname(name)
		}
		text.WriteString(name + " " + HostKey{key}.String() + "\n")
	}
	if text.String() == string(old) {
		return nil
	}
	if err := renameio.WriteFile(file, []byte(text.String()), 0o600,
		renameio.WithTempDir(filepath.Dir(file))); err != nil {
		return fmt.Errorf("record a host key in %s: %w; name a file in a writable directory with --known-hosts",
			file, err)
	}
	return nil
}

// withoutHost takes name off a known_hosts line, and returns "" if no host is left.
func withoutHost(line, name string) string {
	fields := strings.Fields(line)
	if len(fields) < 3 || strings.ContainsAny(fields[0][:1], "#@") {
		return line
	}
	hosts := slices.DeleteFunc(strings.Split(fields[0], ","), func(host string) bool {
		return strings.EqualFold(knownhosts.Normalize(host), name) || isHashOf(host, name)
	})
	if len(hosts) == 0 {
		return ""
	}
	return strings.Replace(line, fields[0], strings.Join(hosts, ","), 1)
}

// isHashOf reports whether entry, of the form |1|salt|hash, stands for name.
func isHashOf(entry, name string) bool {
	parts := strings.Split(entry, "|")
	if len(parts) != 4 || parts[1] != "1" {
		return false
	}
	salt, err := base64.StdEncoding.DecodeString(parts[2])
	if err != nil {
		return false
	}
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil)) == parts[3]
}
