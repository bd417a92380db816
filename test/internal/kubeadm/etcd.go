package kubeadm

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"time"
)

// startEtcd runs etcd as Kubespray does, and gives the control plane its certificates.
func (k *Cluster) startEtcd() {
	ca := k.issue(nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "etcd-ca"}, IsCA: true, BasicConstraintsValid: true,
	})
	leaves := map[string]pair{}
	for _, name := range k.Etcd {
		leaves["member-"+name] = k.etcdLeaf(ca, "member-"+name)
		leaves["admin-"+name] = k.etcdLeaf(ca, "admin-"+name)
	}
	for _, name := range k.Planes {
		leaves["node-"+name] = k.etcdLeaf(ca, "node-"+name)
	}
	k.onAll(k.Hosts(), func(name string) {
		member := slices.Contains(k.Etcd, name)
		if !member && !slices.Contains(k.Planes, name) {
			return
		}
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		k.pack(w, "ca.pem", "CERTIFICATE", ca.certificate.Raw)
		if member {
			k.pack(w, "ca-key.pem", "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(ca.key))
		}
		for base, leaf := range leaves {
			k.pack(w, base+".pem", "CERTIFICATE", leaf.certificate.Raw)
			k.pack(w, base+"-key.pem", "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(leaf.key))
		}
		k.c.Must(w.Close())
		k.feed(name, "mkdir -p -m 700 /etc/ssl/etcd/ssl; tar -xm -C /etc/ssl/etcd/ssl", &archive)
		if member {
			k.install(name, k.c.Lab.Binary("etcd"), k.c.Lab.Binary("etcdctl"))
			k.Do(name, k.render("kubespray-etcd.sh", name))
		}
	})
}

type pair struct {
	certificate *x509.Certificate
	key         *rsa.PrivateKey
}

// etcdLeaf names every member, as each of Kubespray's does.
func (k *Cluster) etcdLeaf(ca pair, base string) pair {
	leaf := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "etcd-" + base},
		DNSNames:    append([]string{"localhost", "etcd.kube-system.svc.cluster.local", "etcd"}, k.Etcd...),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}
	for _, address := range k.addresses(k.Etcd) {
		leaf.IPAddresses = append(leaf.IPAddresses, address.AsSlice())
	}
	return k.issue(&ca, leaf)
}

// issue signs with the new key where there is no CA.
func (k *Cluster) issue(ca *pair, template *x509.Certificate) pair {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	k.c.Must(err)
	if ca == nil {
		ca = &pair{template, key}
	}
	template.NotBefore, template.NotAfter = time.Now(), time.Now().AddDate(100, 0, 0)
	der, err := x509.CreateCertificate(rand.Reader, template, ca.certificate, key.Public(), ca.key)
	k.c.Must(err)
	certificate, err := x509.ParseCertificate(der)
	k.c.Must(err)
	return pair{certificate, key}
}

func (k *Cluster) pack(w *tar.Writer, name, kind string, der []byte) {
	text := pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
	k.c.Must(w.WriteHeader(&tar.Header{Name: name, Mode: 0o700, Size: int64(len(text))}))
	_, err := w.Write(text)
	k.c.Must(err)
}
