package reconcile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/internal/loader"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// ErrOtherCluster means that the cluster file and the state are of different clusters.
var ErrOtherCluster = errors.New("the cluster file and the state are of different clusters")

// compareTimeout is all that a git server that hangs can hold up a command such as pause.
const compareTimeout = 5 * time.Second

// Expected is the cluster file that a command was pointed at. The zero value is none.
type Expected struct {
	// File is a file on disk. Without one, it is Path in the followed commit.
	File string
	// Path is the file's name in Repo, if it has one. Repo is a checkout, and only counts where the Options have none.
	Repo, Path string
	// Named is set when the user gave Path, so that a file that is not there is a mistake.
	Named bool
	// Proposed is set for a command that leads up to a change, which may replace every host. The guards judge that.
	Proposed bool
	// Unchecked is told why the file could not be compared. It may be nil.
	Unchecked func(error)
}

// CheckSameCluster fails with ErrOtherCluster when Options.Expected is not the file of the state's cluster.
// A repository that is down, or an invalid commit of the right file, is no reason to fail.
func (r *Reconciler) CheckSameCluster(ctx context.Context, current *state.State) error {
	return r.checkSameCluster(ctx, current, "the state in "+r.store.String())
}

func (r *Reconciler) checkSameCluster(ctx context.Context, current *state.State, where string) error {
	expected := r.options.Expected
	if !current.Cluster.Phase.Exists() || expected.File == "" && expected.Path == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, compareTimeout)
	defer cancel()
	c := comparison{Expected: expected, state: current, refGiven: r.options.Ref != ""}
	if expected.Path != "" {
		c.source, c.Path = r.source, path.Clean(filepath.ToSlash(expected.Path))
	}
	if c.source == nil && expected.Repo != "" {
		// It fails only for options that New would have refused.
		c.source, _ = git.Open(git.Options{Repo: expected.Repo, Ref: r.options.Ref})
	}
	if last, _ := r.store.LastPass(); last != nil {
		c.lastRead = last.Commit
	}
	difference := c.difference(ctx)
	if difference == "" {
		return nil
	}
	accepted := current.Accepted.Spec
	return fmt.Errorf("%w: %s, but %s is that of the cluster %s (%s) on %s. Nothing was done. "+
		"Name the file and the --state of one cluster; each cluster needs a state of its own. "+
		"To go by the state alone, leave out --repo, --ref and --path, "+
		"in a directory that has no cluster.yaml and is outside the checkout",
		ErrOtherCluster, difference, where, accepted.Name, current.Cluster.ID, coreAddresses(accepted))
}

// similarity is how close a cluster file is to a state.
type similarity int

const (
	// unreadable files say nothing, and absent ones are not in their commit.
	unreadable similarity = iota
	absent
	// unrelated files have another name, and none of the state's hosts.
	unrelated
	// renamed files have another name, and some of its hosts.
	renamed
	// relocated files have its name, and none of its hosts for etcd or the control plane.
	relocated
	alike
)

// comparison holds a cluster file against a state. No ID ties the two, so it goes by the name and the hosts,
// and where a commit could have changed those, by what the same path held in the accepted commit.
type comparison struct {
	Expected
	source   *git.Source
	state    *state.State
	refGiven bool
	// lastRead is the commit that the state's last pass read.
	lastRead string
}

// difference says why the file is another cluster's, or nothing.
func (c comparison) difference(ctx context.Context) string {
	head, file, err := c.find(ctx)
	var text []byte
	if err == nil {
		text, err = file.Text()
	}
	now, described := c.judge(file, text, err)
	if now == alike {
		return ""
	}
	before, describedBefore := c.atAcceptedCommit(ctx)
	label := c.File
	if label == "" {
		label = c.Path
	}
	switch {
	case now == absent && (c.Proposed || !c.Named):
		return ""
	case now <= absent && before > absent && before != alike && !c.Proposed:
		return label + " described " + describedBefore + " at the accepted commit"
	case now <= absent && before == absent && c.Named && !c.Proposed:
		return "the accepted commit has no " + c.Path
	case now == absent && before != alike:
		return "there is no " + label
	case now <= absent:
		if _, down := errors.AsType[*git.UnreadableError](err); down && before != alike && c.Unchecked != nil {
			c.Unchecked(err)
		}
		return ""
	case c.mayBeAnEdit(ctx, now, before, head):
		return ""
	}
	return label + " describes " + described
}

// mayBeAnEdit reports whether a file that differs from the state may still be a later version of its cluster's.
func (c comparison) mayBeAnEdit(ctx context.Context, now, before similarity, head string) bool {
	if c.Proposed {
		return before == alike || before == unreadable && now != unrelated
	}
	if before != alike || now == unrelated {
		return false
	}
	if head == c.state.Accepted.Commit || head == c.lastRead {
		return true
	}
	// One branch for each cluster has the same path too, and may have begun at the accepted commit.
	descends, _ := c.source.IsAncestor(ctx, c.state.Accepted.Commit, head)
	return descends && !c.refGiven
}

// find gives the file, and the commit that it stands in or beside.
func (c comparison) find(ctx context.Context) (head string, file loader.ClusterFile, err error) {
	err = fs.ErrNotExist
	if c.source != nil {
		var commit *git.Commit
		if commit, err = c.source.Head(ctx); err == nil {
			head = commit.Hash
			file = loader.ClusterFile{Tree: commit.FS(), Name: c.Path}
		}
	}
	if c.File != "" {
		file, err = loader.OnDisk(c.File)
	}
	return head, file, err
}

func (c comparison) atAcceptedCommit(ctx context.Context) (similarity, string) {
	if c.source == nil || c.state.Accepted.Commit == "" {
		return unreadable, ""
	}
	// A commit that has been fetched before needs no network, even when the server has used up the time.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	commit, err := c.source.Resolve(ctx, c.state.Accepted.Commit)
	if err != nil {
		return unreadable, ""
	}
	file := loader.ClusterFile{Tree: commit.FS(), Name: c.Path}
	text, err := file.Text()
	return c.judge(file, text, err)
}

func (c comparison) judge(source loader.ClusterFile, text []byte, err error) (_ similarity, described string) {
	if _, down := errors.AsType[*git.UnreadableError](err); !down && errors.Is(err, fs.ErrNotExist) {
		return absent, ""
	}
	if err != nil {
		return unreadable, ""
	}
	name := c.state.Accepted.Spec.Name
	parsed, err := source.Source().Parse(text)
	if err != nil {
		// A file with a mistake in it still says whose it is.
		var outline struct{ APIVersion, Extends, Name string }
		if yaml.Unmarshal(text, &outline) != nil || outline.APIVersion != spec.APIVersion && outline.Extends == "" ||
			outline.Name == "" || strings.EqualFold(outline.Name, name) {
			return unreadable, ""
		}
		return renamed, fmt.Sprintf("the cluster %.63q", outline.Name)
	}
	file := parsed.Given.WithDefaults()
	described = fmt.Sprintf("the cluster %s on %s", file.Name, coreAddresses(file))
	known := machinesOf(c.state)
	isKnown := func(host spec.Host) bool { return known[machineOf(host)] }
	switch {
	case file.Name != name && slices.ContainsFunc(file.Hosts, isKnown):
		return renamed, described
	case file.Name != name:
		return unrelated, described
	case slices.ContainsFunc(coreHosts(file), isKnown):
		return alike, described
	}
	return relocated, described
}

// machine leaves the host's name out, which most clusters share, and has the bastion, as sites share private addresses.
type machine struct {
	address, bastion string
	port             int
}

func machineOf(host spec.Host) machine {
	return machine{strings.ToLower(host.Address), host.SSH.Bastion, host.SSH.Port}
}

func machinesOf(current *state.State) map[machine]bool {
	known := map[machine]bool{}
	for _, host := range current.Accepted.Spec.Hosts {
		known[machineOf(host)] = true
	}
	for _, record := range current.Hosts {
		known[machineOf(record.Entry)] = true
	}
	return known
}

// SharedHost finds a machine that both cluster files list, as a host of the first.
func SharedHost(cluster, other *spec.Cluster) (spec.Host, bool) {
	known := map[machine]bool{}
	for _, host := range other.Hosts {
		known[machineOf(host)] = true
	}
	for _, host := range cluster.Hosts {
		if known[machineOf(host)] {
			return host, true
		}
	}
	return spec.Host{}, false
}

// coreHosts are those that make a cluster what it is. A worker may pass from one cluster to another.
func coreHosts(cluster *spec.Cluster) []spec.Host {
	return slices.DeleteFunc(slices.Clone(cluster.Hosts), func(host spec.Host) bool {
		return !host.Has(spec.RoleEtcd) && !host.Has(spec.RoleControlPlane)
	})
}

func coreAddresses(cluster *spec.Cluster) string {
	var addresses []string
	for _, host := range coreHosts(cluster) {
		addresses = append(addresses, host.Address)
	}
	return strings.Join(addresses, ", ")
}
