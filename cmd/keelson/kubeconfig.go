package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/reconcile"
)

// kubeconfigFlags say what credential is wanted, and in which form.
type kubeconfigFlags struct {
	reconcile.Login
	server           string
	exec, credential bool
}

func (a *app) kubeconfigCommand() *cobra.Command {
	var f kubeconfigFlags
	command := &cobra.Command{
		Use: "kubeconfig", Short: "Print a kubeconfig, for an administrator or another user", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := f.complete(command.Flags()); err != nil {
				return err
			}
			return a.with(func(r *reconcile.Reconciler) error { return a.kubeconfig(r, f) })
		},
	}
	set := command.Flags()
	set.DurationVar(&f.TTL, "ttl", 30*24*time.Hour,
		"how long the credentials last, by default 1h with --exec; only a new CA can revoke them")
	set.StringVar(&f.server, "server", "",
		"the API's `URL` (default: api.endpoint, a load balancer, or a control-plane host)")
	set.StringVar(&f.User, "user", "",
		"the user's `name`, who has only the rights that RBAC gives (default: an administrator)")
	// KEELSON_USER is the SSH user of `init`.
	withoutVariable(set, "user")
	set.StringArrayVar(&f.Groups, "group", nil, "a `group` of that user; may be repeated")
	set.BoolVar(&f.exec, "exec", false, "hold no key, and have kubectl ask Keelson for one at each use")
	set.BoolVar(&f.credential, "credential", false, "print only the credential, as a kubeconfig from --exec asks")
	return command
}

func (f *kubeconfigFlags) complete(set *pflag.FlagSet) error {
	if f.server != "" && !strings.Contains(f.server, "://") {
		f.server = "https://" + f.server
	}
	parsed, err := url.Parse(f.server)
	if f.server != "" && (err != nil || parsed.Scheme != "https" || parsed.Host == "") {
		return usagef("--server is https://HOST:PORT, not %q", f.server)
	}
	// A script's unset variable must not make an administrator.
	if f.User == "" && (set.Changed("user") || len(f.Groups) > 0) {
		return usagef("--user needs a name, and --group needs --user")
	}
	for _, name := range append(slices.Clone(f.Groups), cmp.Or(f.User, "admin")) {
		if name == "" || strings.HasPrefix(name, "system:") {
			return usagef("%q cannot be a user or a group: names that start with system: have rights beyond RBAC's, "+
				"and none may be empty", name)
		}
	}
	if (f.exec || f.credential) && !set.Changed("ttl") {
		f.TTL = time.Hour
	}
	return positive("ttl", f.TTL)
}

func (a *app) kubeconfig(r *reconcile.Reconciler, f kubeconfigFlags) error {
	if f.credential {
		credential, err := r.Credential(f.Login)
		if err != nil {
			return err
		}
		a.keepOutputPrivate()
		return json.NewEncoder(a.out).Encode(credential)
	}
	var command []string
	var err error
	if f.exec {
		if command, err = a.credentialCommand(r, f.Login); err != nil {
			return err
		}
	}
	config, err := r.Kubeconfig(f.Login, f.server, command)
	if err != nil {
		return err
	}
	a.keepOutputPrivate()
	if a.flags.json() {
		if config, err = yaml.YAMLToJSON(config); err != nil {
			return err
		}
		return show(a, json.RawMessage(config), nil)
	}
	_, err = a.out.Write(config)
	return err
}

// credentialCommand names all that it needs by absolute paths, since kubectl runs it from any directory.
func (a *app) credentialCommand(r *reconcile.Reconciler, login reconcile.Login) ([]string, error) {
	program, err := exec.LookPath(os.Args[0])
	if err != nil {
		return nil, err
	}
	var failures []error
	absolute := func(path string) string {
		path, err := filepath.Abs(path)
		failures = append(failures, err)
		return path
	}
	o := a.flags.options
	// This form has an absolute path, and lacks any login in the URL: a token then comes from KEELSON_GIT_TOKEN.
	location := r.Store().String()
	command := []string{
		absolute(program), "kubeconfig", "--credential", "--state=" + location, "--ttl=" + login.TTL.String(),
	}
	if login.User != "" {
		command = append(command, "--user="+login.User)
	}
	for _, group := range login.Groups {
		command = append(command, "--group="+group)
	}
	for _, files := range []struct {
		flag  string
		paths []string
	}{
		{"age-identity", a.flags.identities}, {"ssh-key", o.SSH.KeyFiles},
		{"known-hosts", []string{o.SSH.KnownHosts}}, {"git-ca-file", []string{o.Git.CAFile}},
	} {
		for _, path := range files.paths {
			if path != "" {
				command = append(command, "--"+files.flag+"="+absolute(path))
			}
		}
	}
	return command, errors.Join(failures...)
}

// keepOutputPrivate closes a new file that the shell has made for standard output with the usual umask.
// One that only a group can read, or that holds other output, is as its owner wants it.
func (a *app) keepOutputPrivate() {
	file, isFile := a.out.(*os.File)
	if !isFile {
		return
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() == 0 && info.Mode()&0o004 != 0 {
		// Some file systems have no modes, and the credential was still asked for.
		_ = file.Chmod(0o600)
	}
}
