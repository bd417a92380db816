package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// adminGroup has its rights through a binding, which unlike those of system:masters can be taken away.
const adminGroup = "keelson:cluster-admins"

// running reads the state of a cluster that exists, with its keys.
func (r *Reconciler) running() (*state.State, *pki.Keys, error) {
	current, err := r.store.Read()
	if err != nil {
		return nil, nil, err
	}
	if !current.Cluster.Phase.Exists() {
		return nil, nil, errors.New("the state has no cluster; `keelson reconcile` creates one")
	}
	keys, err := r.keys(current)
	return current, keys, err
}

// look observes the cluster by its accepted commit.
func (r *Reconciler) look(ctx context.Context, current *state.State) (*executor.Executor, facts.Observation, error) {
	in := diff.Input{Target: &bundle.Bundle{Spec: current.Accepted.Spec}, State: current}
	fleet, err := r.observe(ctx, &in)
	return fleet, in.Seen, err
}

// Kubeconfig issues an administrator's credentials. An empty server means the cluster's own endpoint.
func (r *Reconciler) Kubeconfig(ttl time.Duration, server string) ([]byte, error) {
	current, keys, err := r.running()
	if err != nil {
		return nil, err
	}
	issued, err := keys.Issue(pki.Leaf{
		Authority: pki.KubernetesCA, CommonName: "keelson-admin", Group: adminGroup, Client: true, Lifetime: ttl,
	}, time.Now())
	if err != nil {
		return nil, err
	}
	// A server of the caller's choice may be a tunnel, whose name is in no certificate.
	cluster := &clientcmdapi.Cluster{
		Server:                   server,
		TLSServerName:            component.APIServerName,
		CertificateAuthorityData: keys.Rings[pki.KubernetesCA].Bundle(),
	}
	if server == "" {
		cluster.Server, cluster.TLSServerName = r.endpoint(current), ""
	}
	if cluster.Server == "" {
		return nil, errors.New("the cluster has no control-plane host yet; let the pass finish, or give --server")
	}
	name := current.Accepted.Spec.Name
	user := name + "-admin"
	certificate := issued.Certificate[strings.Index(string(issued.Certificate), "-----BEGIN"):]
	return clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name,
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{
			user: {ClientCertificateData: certificate, ClientKeyData: issued.Key},
		},
		Contexts: map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: user}},
	})
}

// endpoint is api.endpoint, else a load balancer, else an API server; hosts that were well at the last pass come first.
func (r *Reconciler) endpoint(current *state.State) string {
	cluster := current.Accepted.Spec
	url := func(host string, port int) string { return "https://" + net.JoinHostPort(host, strconv.Itoa(port)) }
	if cluster.API.Endpoint != "" {
		return url(cluster.API.Endpoint, cluster.API.Port)
	}
	unhealthy := map[string]bool{}
	if last, _ := r.store.LastPass(); last != nil {
		for _, host := range last.Hosts {
			unhealthy[host.Name] = host.Cause != "" && host.Result != state.HostCleanupPending
		}
	}
	var second string
	for _, way := range []struct {
		role spec.Role
		port int
	}{{spec.RoleLoadBalancer, cluster.API.Port}, {spec.RoleControlPlane, spec.APIServerPort}} {
		for _, name := range slices.Sorted(maps.Keys(current.Hosts)) {
			if record := current.Hosts[name]; record.Roles[way.role].Serves() {
				if !unhealthy[name] && record.Entry.Has(way.role) {
					return url(record.Entry.Address, way.port)
				}
				second = cmp.Or(second, url(record.Entry.Address, way.port))
			}
		}
	}
	return second
}

// Certificate is a CA, or a leaf on a host.
type Certificate struct {
	// Host is empty for a CA.
	Host    string    `json:"host,omitempty"`
	Name    string    `json:"name"`
	Expires time.Time `json:"expires"`
	// Renews is when Keelson renews a leaf by itself.
	Renews time.Time `json:"renews,omitzero"`
}

// Certificates lists the CAs, and the leaves as they stand on the hosts. With an error, it still returns what it could
// list.
func (r *Reconciler) Certificates(ctx context.Context) ([]Certificate, error) {
	current, keys, err := r.running()
	if err != nil {
		return nil, err
	}
	var all []Certificate
	for _, purpose := range pki.Authorities() {
		expires, err := keys.Expiry(purpose)
		if err != nil {
			return nil, err
		}
		all = append(all, Certificate{Name: string(purpose), Expires: expires})
	}
	_, seen, err := r.look(ctx, current)
	if err != nil {
		return all, err
	}
	for _, name := range slices.Sorted(maps.Keys(current.Hosts)) {
		have := seen.Hosts[facts.EndpointOf(current.Hosts[name].Entry)]
		if have.Problem != "" {
			err = errors.Join(err, fmt.Errorf("%s: %s", name, have.Problem))
		}
		for _, file := range slices.Sorted(maps.Keys(have.Certificates)) {
			leaf := have.Certificates[file]
			short := strings.TrimSuffix(strings.TrimPrefix(file, component.PKIDir+"/"), path.Ext(file))
			all = append(all, Certificate{
				Host: name, Name: short, Expires: leaf.NotAfter, Renews: pki.RenewalTime(leaf),
			})
		}
	}
	return all, err
}
