package vet

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

const finishRotation = "finish the change of keys with the old installer first, or take a stranger out of the file"

// keys reports whether they can open the API and etcd.
func (c *check) keys(now time.Time) bool {
	if _, err := c.seen.Keys("check", now); err != nil {
		for line := range strings.Lines(err.Error()) {
			c.refuse(Keys, "", "", "%s", strings.TrimSpace(line))
		}
	}
	first := c.servers()[0]
	for _, server := range c.servers() {
		c.sameKeys(first, server)
	}
	for _, host := range c.seen.Hosts {
		c.sameAuthorities(first, host)
	}
	_, err := c.seen.SigningKeys(now)
	return err == nil
}

func (c *check) sameKeys(first, server inherited.Host) {
	const api, encryption = spec.ComponentAPIServer, "encryption-provider-config"
	differs := func(what string) {
		c.refuse(Keys, server.Entry.Name, finishRotation, "its API server has %s than that of %s", what,
			first.Entry.Name)
	}
	for _, flag := range []string{"client-ca-file", "requestheader-client-ca-file", "etcd-cafile"} {
		if !slices.Equal(server.File(api, flag).Fingerprints(), first.File(api, flag).Fingerprints()) {
			differs("other CAs in --" + flag)
		}
	}
	forPods, cluster := server.File(spec.ComponentControllerManager, "root-ca-file"), server.File(api, "client-ca-file")
	for _, sum := range forPods.Fingerprints() {
		if !slices.Contains(cluster.Fingerprints(), sum) {
			c.refuse(Keys, server.Entry.Name, "take it out of that file first, or add it to the API server's",
				"--root-ca-file gives pods a CA that --client-ca-file lacks, and Keelson has one list for both")
		}
	}
	const signing = "service-account-signing-key-file"
	if !sameText(server.VerifyingKeys(), first.VerifyingKeys()) ||
		!sameText(server.File(api, signing), first.File(api, signing)) {
		differs("other keys for tokens")
	}
	if file := server.Components[api].Flags.Get(encryption); file != "" && server.Files[file] == nil {
		c.refuse(Keys, server.Entry.Name, "put it back: without it, no Secret can be read",
			"the API server's encryption configuration %s is missing", file)
	} else if !pki.SameEncryption(server.File(api, encryption), first.File(api, encryption)) {
		differs("another encryption configuration")
	}
}

func sameText(a, b []byte) bool {
	return slices.EqualFunc(bytes.Fields(a), bytes.Fields(b), bytes.Equal)
}

// sameAuthorities finds a host of another cluster, and one that is behind in a change of CAs.
func (c *check) sameAuthorities(first, host inherited.Host) {
	name := host.Entry.Name
	cluster := first.File(spec.ComponentAPIServer, "client-ca-file").Fingerprints()
	trusted := host.Files[c.seen.Kubelet(host).Authentication.X509.ClientCAFile].Fingerprints()
	if host.Registers() && !shareOne(trusted, cluster) {
		c.refuse(Keys, name, finishRotation, "its kubelet does not trust the CA of %s", first.Entry.Name)
	}
	if !host.Runs(spec.ComponentEtcd) {
		return
	}
	clients := host.File(spec.ComponentEtcd, "trusted-ca-file").Fingerprints()
	other := c.seen.Running(spec.ComponentEtcd)[0]
	switch {
	case clients == nil:
		c.refuse(Keys, name, "give it certificates with the old installer first", "its etcd has no CA for its clients")
	case !slices.Equal(clients, host.File(spec.ComponentEtcd, "peer-trusted-ca-file").Fingerprints()):
		c.refuse(Keys, name, "move both to one CA first",
			"its etcd trusts other CAs for its peers than for its clients")
	case !slices.Equal(clients, other.File(spec.ComponentEtcd, "trusted-ca-file").Fingerprints()):
		c.refuse(Keys, name, finishRotation, "its etcd trusts other CAs than that of %s", other.Entry.Name)
	}
}

// ownKeys refuses a host whose keys have changed since Keelson took the cluster's.
func (c *check) ownKeys(host inherited.Host, keys *pki.Keys, now time.Time) {
	const api, remedy = spec.ComponentAPIServer, "undo the adoption, and begin it again"
	files := map[pki.Purpose]inherited.Content{
		pki.EtcdCA:       host.File(spec.ComponentEtcd, "trusted-ca-file"),
		pki.FrontProxyCA: host.File(api, "requestheader-client-ca-file"),
	}
	if host.Registers() {
		files[pki.KubernetesCA] = host.Files[c.seen.Kubelet(host).Authentication.X509.ClientCAFile]
	}
	for _, purpose := range pki.Authorities() {
		own := inherited.Content(keys.Rings[purpose].Current.Public).Fingerprints()
		if files[purpose] != nil && !shareOne(files[purpose].Fingerprints(), own) {
			c.refuse(Keys, host.Entry.Name, remedy, "it no longer trusts the %s that the adoption began with", purpose)
		}
	}
	found := pki.Found{
		ServiceAccount: pki.Pair{
			Public: host.VerifyingKeys(), Private: host.File(api, "service-account-signing-key-file"),
		},
		Encryption: host.File(api, "encryption-provider-config"),
	}
	for _, purpose := range []pki.Purpose{pki.ServiceAccount, pki.Encryption} {
		if host.Runs(api) && !keys.Holds(purpose, found, now) {
			c.refuse(Keys, host.Entry.Name, remedy, "its %s keys are not those that the adoption began with", purpose)
		}
	}
}

func shareOne(a, b []string) bool {
	return slices.ContainsFunc(a, func(sum string) bool { return slices.Contains(b, sum) })
}

// access reports whether the keys have opened both the API and etcd.
func (c *check) access() bool {
	const remedy = "repair it first; its certificate must be from the cluster's CA, and SSH must allow TCP forwarding"
	for _, server := range c.servers() {
		if problem := server.Components[spec.ComponentAPIServer].Problem; problem != "" {
			c.refuse(Keys, server.Entry.Name, remedy, "its API server does not answer to the cluster's keys: %s",
				problem)
		}
	}
	if c.seen.API == nil {
		c.refuse(Unread, "", "repair the control plane first", "the API cannot be read: %s", c.seen.APIProblem)
	}
	if len(c.seen.Etcd.Members) == 0 {
		c.refuse(Etcd, "", remedy+"; Keelson needs etcd on the ports 2379 and 2380",
			"etcd does not answer to the cluster's keys: %s", c.seen.Etcd.Problem)
	}
	return c.seen.API != nil && len(c.seen.Etcd.Members) > 0
}
