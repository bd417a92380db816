package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func (a *app) forgetCommand() *cobra.Command {
	return &cobra.Command{
		Use: "forget HOST...", Short: "Cancel the pending cleanup of removed hosts that will never return",
		Args: cobra.MatchAll(takes(1, math.MaxInt), noEmptyHost),
		RunE: func(command *cobra.Command, args []string) error {
			request := state.Request{Kind: state.RequestForget, Hosts: lowered(args)}
			var notice page
			err := a.steer(command.Context(), request, "The next pass forgets them.", func(current *state.State) error {
				return notice.forgotten(current.Cluster, request.Hosts)
			})
			if err != nil {
				return err
			}
			out := a.out
			if a.flags.json() {
				out = a.errOut
			}
			_, err = fmt.Fprint(out, quote.Printable(notice.text.String()))
			return err
		},
	}
}

// exposure is something that a machine keeps if it is never cleaned, with the flag of `certs rotate` that makes it
// worthless.
type exposure struct{ what, flag string }

func keysOf(roles []spec.Role) (keys []exposure) {
	if spec.IsNode(roles) {
		keys = append(keys, exposure{"the certificates and keys of its Node, valid until they expire", "--ca"})
	}
	if slices.Contains(roles, spec.RoleEtcd) {
		keys = append(keys, exposure{"the key of etcd's CA, which opens all of etcd", "--ca"})
	}
	if slices.Contains(roles, spec.RoleControlPlane) {
		keys = append(keys,
			exposure{"the keys of the Kubernetes and front-proxy CAs, and a client certificate for etcd", "--ca"},
			exposure{"the key that signs service-account tokens", "--service-account-key"},
			exposure{"the key that encrypts Secrets", "--encryption-key"})
	}
	return keys
}

// forgotten says what the machines still hold, and how to rotate it.
func (p *page) forgotten(cluster state.Cluster, names []string) error {
	var flags []string
	for _, name := range names {
		held, pending := heldBy(cluster, name)
		switch {
		case !pending:
			return fmt.Errorf("%s has no pending cleanup; only a commit removes a host", name)
		case len(held) == 0:
			p.linef("\n%s holds no keys.", name)
			continue
		}
		p.linef("\n%s still holds:", name)
		for _, one := range held {
			p.linef("  %s", one.what)
			if one.flag != "" && !slices.Contains(flags, one.flag) {
				flags = append(flags, one.flag)
			}
		}
	}
	if len(flags) > 0 {
		p.linef("\nUnless their disks are destroyed, rotate the keys:\n  keelson certs rotate %s",
			strings.Join(flags, " "))
		p.linef("That revokes every kubeconfig. Also change the passwords and tokens that their pods or the cluster " +
			"file gave them.")
	}
	return nil
}

// heldBy lists what the removed machines of a name hold, and reports whether there are any.
func heldBy(cluster state.Cluster, name string) (held []exposure, pending bool) {
	leftovers := slices.DeleteFunc(slices.Clone(cluster.Leftovers), func(l state.Leftover) bool {
		return l.Host.Name != name
	})
	for _, cleanup := range cluster.Cleanups {
		if cleanup.Host.Name != name {
			continue
		}
		pending = true
		data := state.Leftover{ClusterID: cleanup.ClusterID, Host: cleanup.Host, EtcdDir: cleanup.DataDirs.Etcd}
		roles := slices.Clone(cleanup.Host.Roles)
		if slices.ContainsFunc(leftovers, data.Same) {
			// It may have lost the role while it was out of reach.
			roles = append(roles, spec.RoleEtcd)
		} else if cleanup.Host.Has(spec.RoleEtcd) {
			leftovers = append(leftovers, data)
		}
		for _, key := range keysOf(roles) {
			if cleanup.ClusterID != cluster.ID || !cluster.Phase.Exists() {
				key = exposure{what: key.what + " (of a cluster that is gone)"}
			}
			held = append(held, key)
		}
	}
	for _, leftover := range leftovers {
		held = append(held, exposure{
			what: fmt.Sprintf("the cluster's objects: etcd's data in %s, and any snapshots in %s",
				leftover.EtcdDir, component.SnapshotDir(leftover.ClusterID)),
		})
	}
	return held, pending || len(leftovers) > 0
}
