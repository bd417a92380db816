package main

import (
	"encoding/json"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/reconcile"
)

func (a *app) kubeconfigCommand() *cobra.Command {
	var ttl time.Duration
	var server string
	command := &cobra.Command{
		Use: "kubeconfig", Short: "Print an administrator's kubeconfig", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if server != "" && !strings.Contains(server, "://") {
				server = "https://" + server
			}
			if parsed, err := url.Parse(server); server != "" &&
				(err != nil || parsed.Scheme != "https" || parsed.Host == "") {
				return usagef("--server is https://HOST:PORT, not %q", server)
			}
			if err := positive("ttl", ttl); err != nil {
				return err
			}
			return a.with(func(r *reconcile.Reconciler) error {
				config, err := r.Kubeconfig(ttl, server)
				if err == nil {
					a.keepOutputPrivate()
				}
				if err == nil && a.flags.json() {
					if config, err = yaml.YAMLToJSON(config); err == nil {
						return show(a, json.RawMessage(config), nil)
					}
				}
				if err == nil {
					_, err = a.out.Write(config)
				}
				return err
			})
		},
	}
	command.Flags().DurationVar(&ttl, "ttl", 30*24*time.Hour,
		"how long the credentials last; only a new CA can revoke them")
	command.Flags().StringVar(&server, "server", "",
		"the API's `URL` (default: api.endpoint, a load balancer, or a control-plane host)")
	return command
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
