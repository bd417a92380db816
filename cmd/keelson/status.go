package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/reconcile"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Show where the cluster stands, as of the last pass", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return a.with(func(r *reconcile.Reconciler) error {
				s, err := reconcile.ReadStatus(r.Store())
				if err != nil {
					return err
				}
				return show(a, s, func(page *page) { page.status(s) })
			})
		},
	}
}

func (p *page) status(s reconcile.Status) {
	rows := [][]string{{"Cluster:", "none yet"}}
	if s.Phase != "" {
		rows[0][1] = fmt.Sprintf("%s (%s), %s", s.Name, s.ClusterID, s.Phase)
		commit := fmt.Sprintf("%.12s", s.Accepted)
		if s.Completed != s.Accepted && s.Phase.Exists() {
			commit += fmt.Sprintf(", not finished; the last that was is %.12s", cmp.Or(s.Completed, "none"))
		}
		rows = append(rows, []string{"Commit:", commit})
	}
	keelson := "not running"
	if h := s.Holder; h != nil {
		keelson = fmt.Sprintf("%s, process %d on %s, since %s", map[bool]string{true: "looping", false: "in a pass"}[h.Loop], h.PID, h.Host, stamp(h.Since))
	}
	rows = append(rows, []string{"Keelson:", keelson})
	if s.Paused != nil {
		rows = append(rows, []string{"Paused:", fmt.Sprintf("since %s (%s)", stamp(s.Paused.Since), cmp.Or(s.Paused.Reason, "no reason was given"))})
	}
	if s.Restoring != "" {
		rows = append(rows, []string{"Restoring:", s.Restoring})
	}
	for _, request := range s.Requests {
		rows = append(rows, []string{"Requested:", strings.TrimSpace(fmt.Sprintf("%s %s%s%s", request.Kind, request.Plan, request.Snapshot, strings.Join(request.Hosts, " ")))})
	}
	if s.LastPass != nil {
		rows = append(rows, []string{"Last pass:", stamp(s.LastPass.Finished)})
	}
	p.table("", rows)
	if s.LastPass != nil {
		p.pass(*s.LastPass)
	}
}

func (a *app) kubeconfigCommand() *cobra.Command {
	var ttl time.Duration
	var server string
	command := &cobra.Command{
		Use: "kubeconfig", Short: "Print an administrator's kubeconfig", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if server != "" && !strings.Contains(server, "://") {
				server = "https://" + server
			}
			if parsed, err := url.Parse(server); server != "" && (err != nil || parsed.Scheme != "https" || parsed.Host == "") {
				return usagef("--server is https://HOST:PORT, not %q", server)
			}
			if err := positive("ttl", ttl); err != nil {
				return err
			}
			return a.with(func(r *reconcile.Reconciler) error {
				config, err := r.Kubeconfig(ttl, server)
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
	command.Flags().DurationVar(&ttl, "ttl", 30*24*time.Hour, "how long the credentials last; only a new CA can revoke them")
	command.Flags().StringVar(&server, "server", "", "the API's `URL` (default: api.endpoint, a load balancer, or a control-plane host)")
	return command
}
