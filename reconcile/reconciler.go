// Package reconcile is one pass, and the commands that steer it.
// It joins git, the state, the planner and the executor, and prints nothing.
package reconcile

import (
	"cmp"
	"os"
	"sync"

	"filippo.io/age"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/artifact"
	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

// Options say where things are, and what a pass may do.
type Options struct {
	// Repo is a path or URL. Without one, passes go by the accepted commit.
	Repo, Ref string
	// Path is the cluster file within the repository; the default is cluster.yaml.
	Path string
	Git  GitOptions
	// Shared stands in for Repo and Ref, and Siblings tells of the other clusters, where a repository has several.
	Shared   *git.Source
	Siblings Siblings
	// Expected is the cluster file that the state, or a backup, must be of.
	Expected Expected
	// State is a directory, or git+URL#BRANCH.
	State     string
	SSH       SSHOptions
	Artifacts string

	// Approve lists the IDs of approved plans.
	Approve                                  []string
	WorkersOnly, KeepFailed, AllowLocalHooks bool

	// AgeRecipients can read the keys that new snapshots carry, and become readers
	// of a state that is encrypted. AgeIdentities open both, and encrypt the state of a new cluster.
	AgeRecipients []age.Recipient
	AgeIdentities []age.Identity

	// Observer may be nil.
	Observer Observer
}

// GitOptions say how to reach a remote repository, and whose commits count.
type GitOptions struct {
	Username, Token, CAFile    string
	AllowedSigners, GPGKeyring string
}

// SSHOptions say how to log in to hosts, and to a repository over SSH.
type SSHOptions struct {
	KeyFiles                 []string
	Passphrase, SudoPassword string
	KnownHosts               string
	AcceptNewHostKeys        bool
}

// Observer follows passes as they run. Step is called concurrently.
type Observer interface {
	// Plan is called before a plan's first step.
	Plan(*diff.Plan)
	// Step is called when a step starts and ends, and with a detail in between.
	Step(result state.StepResult, detail string)
}

type nobody struct{}

func (nobody) Plan(*diff.Plan)               {}
func (nobody) Step(state.StepResult, string) {}

// Reconciler keeps one cluster. Its methods must not overlap.
type Reconciler struct {
	options Options
	store   *statestore.Store
	// source is nil without a repository.
	source *git.Source
	// executor is made on first use, so that offline work needs no key.
	executor func() (*executor.Executor, error)
	close    func()
	cache    commitCache
}

// New checks the options, and contacts nothing.
func New(options Options) (*Reconciler, error) {
	options.Path = cmp.Or(options.Path, "cluster.yaml")
	if options.Observer == nil {
		options.Observer = nobody{}
	}
	store, err := options.OpenState(options.State)
	if err != nil {
		return nil, err
	}
	r := &Reconciler{options: options, store: store, source: options.Shared, close: func() {}}
	if r.source == nil {
		if r.source, err = options.OpenRepo(store); err != nil {
			return nil, err
		}
	}
	login := options.SSH
	r.executor = sync.OnceValues(func() (*executor.Executor, error) {
		made, err := executor.New(executor.Options{
			Artifacts: artifact.Options{Source: options.Artifacts},
			SSH: ssh.Options{
				KeyFiles: login.KeyFiles, Passphrase: login.Passphrase, SudoPassword: login.SudoPassword,
				KnownHostsFile: login.KnownHosts, AcceptNewHostKeys: login.AcceptNewHostKeys,
				AgentSocket: os.Getenv("SSH_AUTH_SOCK"),
			},
		})
		if err == nil {
			r.close = made.Close
		}
		return made, err
	})
	return r, nil
}

// OpenRepo gives nil without a Repo. It contacts nothing. A commit to the state's branch does not wake the loop.
func (o Options) OpenRepo(store *statestore.Store) (*git.Source, error) {
	if o.Repo == "" {
		return nil, nil
	}
	return git.Open(git.Options{
		Repo: o.Repo, Ref: o.Ref, Unwatched: store.Branch(),
		Username: o.Git.Username, Token: o.Git.Token, CAFile: o.Git.CAFile,
		SSHKeyFiles: o.SSH.KeyFiles, Passphrase: o.SSH.Passphrase, KnownHostsFile: o.SSH.KnownHosts,
		AcceptNewHostKeys: o.SSH.AcceptNewHostKeys,
		AllowedSigners:    o.Git.AllowedSigners, GPGKeyring: o.Git.GPGKeyring,
	})
}

// OpenState reaches a state in git with the credentials of the followed repository.
func (o Options) OpenState(location string) (*statestore.Store, error) {
	return statestore.Open(statestore.Options{
		Location: location, Identities: o.AgeIdentities, Recipients: o.AgeRecipients,
		Check: (*state.State).CheckMeaning,
		Git: statestore.GitOptions{
			Username: o.Git.Username, Token: o.Git.Token, CAFile: o.Git.CAFile,
			SSHKeyFiles: o.SSH.KeyFiles, Passphrase: o.SSH.Passphrase, KnownHostsFile: o.SSH.KnownHosts,
			AcceptNewHostKeys: o.SSH.AcceptNewHostKeys,
		},
	})
}

// Store is the state, for reading and for requests.
func (r *Reconciler) Store() *statestore.Store { return r.store }

// Close ends every connection.
func (r *Reconciler) Close() { r.close() }
