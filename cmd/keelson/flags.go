package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"keelson.dev/keelson/reconcile"
)

// flags are those that every command takes, so that one set of them can stand in a script or a unit.
type flags struct {
	options                reconcile.Options
	output                 string
	yes, timings           bool
	recipients, identities []string
	// cluster is the one that --cluster picks of a pattern's. pattern and states are then --path and --state as
	// they were given, and the options have that cluster's.
	cluster, pattern, states string
	// checkout is looked for only without --repo. untrusted says why the one that was found does not count.
	checkout  checkout
	untrusted error
}

func (f *flags) declare(set *pflag.FlagSet) {
	o := &f.options
	set.StringVar(&o.Repo, "repo", "",
		"the repository, a `URL or path` (default: the current directory's checkout, for commands that need one)")
	set.StringVar(&o.Ref, "ref", "", "the branch, tag or commit to follow (default: the repository's HEAD)")
	set.StringVar(&o.Path, "path", "cluster.yaml", "the cluster `file`, from the top of the repository, or a "+
		"pattern such as 'clusters/*/cluster.yaml'; without --repo, the default is the nearest one at or above the "+
		"current directory")
	set.StringVar(&f.cluster, "cluster", "", "where --path is a pattern, the `name` of one of its clusters")
	// Hooks get KEELSON_CLUSTER, and may run keelson themselves.
	withoutVariable(set, "cluster")
	set.StringVar(&o.State, "state", "", "the state's `location`: a directory, or git+URL#BRANCH (default: "+
		"keelson in $XDG_STATE_HOME or ~/.local/state)")
	set.StringArrayVar(&o.SSH.KeyFiles, "ssh-key", nil, "a private key `file`; may be repeated")
	set.StringVar(&o.SSH.KnownHosts, "known-hosts", "", "the `file` of trusted host keys (default: ~/.ssh/known_hosts)")
	set.BoolVar(&o.SSH.AcceptNewHostKeys, "accept-new-host-keys", false,
		"record the key of a host that has no entry yet")
	set.StringVar(&o.Artifacts, "artifacts", "",
		"a `directory or URL` with binaries, images, packages and charts (default: the upstream release sites)")
	set.StringVar(&o.Git.CAFile, "git-ca-file", "", "a `file` of CAs to trust for the repository, beside the system's")
	set.StringVar(&o.Git.AllowedSigners, "allowed-signers", "",
		"accept only commits signed by an SSH key in this `file`")
	set.StringVar(&o.Git.GPGKeyring, "gpg-keyring", "", "accept only commits signed by an OpenPGP key in this `file`")
	set.StringArrayVar(&o.Approve, "approve", nil, "approve the plan with this `ID`")
	set.BoolVar(&o.AllowLocalHooks, "allow-local-hooks", false, "let hooks with where: local run beside Keelson")
	set.StringArrayVar(&f.recipients, "age-recipient", nil, "an age or SSH public `key` that can read backups, "+
		"an encrypted state and the keys in snapshots; may be repeated")
	set.StringArrayVar(&f.identities, "age-identity", nil, "an age or SSH private key `file` that encrypts a new "+
		"cluster's state, and opens that, backups, snapshots and SOPS files; may be repeated")
	set.BoolVar(&f.timings, "timings", false, "print the critical path of each pass on standard error")
	set.BoolVarP(&f.yes, "yes", "y", false, "do not ask for confirmation")
	set.StringVarP(&f.output, "output", "o", "text", "the `format` of results: text or json, and for plan, markdown")
}

const noVariable = "no-variable"

// withoutVariable is for flags whose environment variable has another meaning, such as another command's flag,
// and for those with which a stray variable would widen or aim destructive work.
func withoutVariable(set *pflag.FlagSet, names ...string) {
	for _, name := range names {
		set.Lookup(name).Annotations = map[string][]string{noVariable: {}}
	}
}

// complete takes each flag that was not given from its environment variable.
func (f *flags) complete(set *pflag.FlagSet) (err error) {
	set.VisitAll(func(flag *pflag.Flag) {
		name := "KEELSON_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(name)
		if flag.Changed || value == "" || flag.Name == "help" || flag.Name == "version" ||
			flag.Annotations[noVariable] != nil {
			return
		}
		values := []string{value}
		if flag.Value.Type() == "stringArray" {
			values = strings.Split(value, ",")
		}
		for _, value := range values {
			if failed := set.Set(flag.Name, strings.TrimSpace(value)); failed != nil && flag.Value.Type() == "bool" {
				err = errors.Join(err, fmt.Errorf("%s is true or false, not %q", name, value))
			} else if failed != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, failed))
			}
		}
	})
	if f.output != "text" && !f.json() && !f.markdown() {
		err = errors.Join(err,
			fmt.Errorf("--output is text or json, not %q; `keelson plan` also writes markdown", f.output))
	}
	// A script's unset variable would turn a check off, or mean another cluster's state.
	for _, name := range []string{"allowed-signers", "gpg-keyring", "fingerprint", "state", "cluster"} {
		if flag := set.Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			err = errors.Join(err, fmt.Errorf("--%s is empty; give it a value, or leave it out", name))
		}
	}
	err = errors.Join(err, f.completePaths())
	for _, id := range f.options.Approve {
		// A script may pass a variable that is empty.
		if id != "" {
			err = errors.Join(err, checkPlanID(id))
		}
	}
	return err
}

// completePaths expands ~/ in the flags that name a file or a directory.
func (f *flags) completePaths() error {
	o := &f.options
	if slices.ContainsFunc(o.SSH.KeyFiles, holdsKey) {
		return errors.New("--ssh-key takes the path of a key file, not the key")
	}
	for _, files := range [][]string{o.SSH.KeyFiles, f.identities} {
		for i, file := range files {
			files[i] = fromHome(file)
		}
	}
	for _, path := range []*string{
		&o.Repo, &o.Artifacts, &o.SSH.KnownHosts, &o.Git.CAFile, &o.Git.AllowedSigners, &o.Git.GPGKeyring,
	} {
		*path = fromHome(*path)
	}
	// A state in a directory named ~ must still open. Any other path that exists so could come from a commit.
	if _, err := os.Lstat(o.State); err != nil {
		o.State = fromHome(o.State)
	}
	return nil
}

// holdsKey is for a path. CI variables often hold the key itself, which an error about a missing file would print.
func holdsKey(path string) bool {
	return strings.Contains(path, "PRIVATE KEY") || strings.Contains(path, "AGE-SECRET-KEY-") ||
		strings.Contains(path, "\n")
}

// fromHome expands ~/, which no shell has done in a variable of a unit or a pipeline.
func fromHome(path string) string {
	rest, below := strings.CutPrefix(path, "~/")
	home, err := os.UserHomeDir()
	if !below || err != nil {
		return path
	}
	return filepath.Join(home, rest)
}

func (f *flags) json() bool { return f.output == "json" }

func (f *flags) markdown() bool { return f.output == "markdown" }

// needNoState is for comparisons, which run where the state and its keys may be named but are not to be had.
func (f *flags) needNoState() {
	f.options.State, f.recipients = os.DevNull, nil
	// One that is there opens encrypted add-ons.
	f.identities = slices.DeleteFunc(f.identities, func(file string) bool {
		if !isRegular(file) {
			return true
		}
		_, err := (&flags{identities: []string{file}}).ageIdentities()
		return err != nil
	})
}

// needRepo is for commands that cannot work from the state alone.
func (f *flags) needRepo() { f.options.Repo = cmp.Or(f.options.Repo, f.checkout.top, ".") }

func positive(name string, value time.Duration) error {
	if value <= 0 {
		return usagef("--%s must be longer than zero", name)
	}
	return nil
}

// needFileOrRepo is for commands whose --file stands in for the commit.
func (a *app) needFileOrRepo(file string) error {
	if file != "" {
		return checkFile(file)
	}
	a.flags.needRepo()
	return nil
}
