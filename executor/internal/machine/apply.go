package machine

import (
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"slices"
	"unicode/utf8"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
)

const stampDir = component.WorkDir + "/components/"

// Change is a component's drift, with the certificates that were issued for it.
type Change struct {
	component.Drift
	// Issued stands in the order of Renew.
	Issued []pki.Issued
	// Before are files to delete before the unit starts.
	Before []string
	// Bootstrap holds etcd's flags for a first start.
	Bootstrap string
	// OnTrial keeps the earlier files until the Commit, also of a component that has no health check.
	OnTrial bool
	// WithAPIServer keeps the host's API server stopped while the unit restarts.
	WithAPIServer bool
}

// Proven reports whether systemd's word is enough to call the change good.
func (c Change) Proven() bool {
	return !c.Restart || c.Health.Port == 0 && c.Name != component.Etcd && !c.OnTrial && !c.HasNewSettings()
}

// HasNewSettings reports whether containerd has yet to show that it takes the cluster file's settings.
func (c Change) HasNewSettings() bool { return c.Changed && len(c.Settings) > 0 }

// Apply writes the files and starts or restarts the units. Changes that are not Proven need a Commit.
func (h Host) Apply(ctx context.Context, changes []Change) error {
	check := claimed
	if changes[0].Name == component.Identity {
		check = claimedOrBlank
	}
	s, have := h.begin(check, "install", "etcd"), h.Facts()
	s.grace = swapGrace
	var enable []string
	for _, change := range changes {
		s.stageChange(change, have)
		if unit := change.Name.Unit(); unit != "" && !have.Units[unit].Enabled {
			enable = append(enable, unit)
		}
	}
	s.call("publish")
	if len(enable) > 0 {
		s.call("systemctl enable -q --no-reload", enable...)
	}
	s.loadUnits(changes, have)
	s.start(changes)
	s.commit(slices.DeleteFunc(slices.Clone(changes), func(change Change) bool { return !change.Proven() }), have)
	return h.do(ctx, s)
}

// stageChange puts the stamp before the files, so that cleanup knows every file
// that may exist, and without its digest, so that a kill leaves the change due.
func (s *script) stageChange(change Change, have facts.Host) {
	name, old := string(change.Name), have.Stamps[string(change.Name)]
	if change.Restart && change.Changed && old.Digest != "" {
		s.call("keep_previous", name)
	}
	for _, file := range change.Stale {
		if file.Path == component.ContainerdConfigPath {
			s.call("refuse_link", file.Path)
		}
		if !slices.Contains(old.Paths, file.Path) && change.Name != component.Identity {
			s.call("keep_original", file.Path)
		}
	}
	for _, leaf := range change.Renew {
		if !slices.Contains(old.Paths, leaf.KeyPath()) {
			s.call("each keep_original", leaf.KeyPath(), leaf.CertificatePath())
		}
	}
	if change.User != "" {
		s.call("make_user", change.User)
	}
	switch change.Name {
	case component.Containerd:
		s.call("note_service", change.Name.Unit(), states(have.Units[change.Name.Unit()]))
		s.call("make_dir", component.NetworksDir)
	case component.Kubelet:
		s.call(`make_dir "$kubelet_dir"`)
	case component.Etcd:
		s.call("make_etcd_dir")
	default:
	}
	if change.Name == component.Identity {
		// Nothing may stand on a host before its marker does.
		s.putFiles(change)
		return
	}
	digest := old.Digest
	if change.Restart {
		digest = ""
	}
	s.put(stampDir+name, 0o644, stampText(change, digest, obsolete(change, old)))
	s.putFiles(change)
}

func (s *script) putFiles(change Change) {
	for _, file := range change.Stale {
		s.put(file.Path, file.Mode, file.Content)
	}
	for i, leaf := range change.Renew {
		s.put(leaf.KeyPath(), 0o600, change.Issued[i].Key)
		s.put(leaf.CertificatePath(), 0o644, change.Issued[i].Certificate)
	}
	for _, copied := range change.Copies {
		s.call("copy_plugin", copied.From, copied.To)
	}
	if change.Bootstrap != "" {
		s.put(component.BootstrapPath, 0o600, []byte(change.Bootstrap))
	}
}

func (s *script) put(path string, mode fs.FileMode, content []byte) {
	if utf8.Valid(content) && !slices.Contains(content, 0) {
		s.call("put", path, fmt.Sprintf("%o", mode), string(content))
	} else {
		s.call("put_encoded", path, fmt.Sprintf("%o", mode), base64.StdEncoding.EncodeToString(content))
	}
}

// obsolete lists the files that the component owned and no longer does.
func obsolete(change Change, old facts.Stamp) []string {
	return slices.DeleteFunc(slices.Clone(old.Paths), change.Owns)
}

func stampText(change Change, digest string, more []string) []byte {
	var text []byte
	if !change.Version.IsZero() {
		text = fmt.Appendln(text, "version", change.Version)
	}
	if change.Health.Port != 0 {
		text = fmt.Appendln(text, "health", change.Health)
	}
	for _, file := range change.Files {
		text = fmt.Appendln(text, "file", file.Path)
	}
	for _, leaf := range change.Leaves {
		text = fmt.Appendf(text, "file %s\ncert %s\n", leaf.KeyPath(), leaf.CertificatePath())
	}
	for _, path := range more {
		text = fmt.Appendln(text, "file", path)
	}
	if digest != "" {
		text = fmt.Appendln(text, "digest", digest)
	}
	return text
}

// Renew writes a change's certificates, and restarts its unit if that runs.
func (h Host) Renew(ctx context.Context, change Change) error {
	s := h.begin(claimed, "install")
	s.putFiles(change)
	s.call("publish")
	s.grace = swapGrace
	s.restart("try-restart", change)
	return h.do(ctx, s)
}
