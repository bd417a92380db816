package machine

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const (
	// oldCertificatesPath holds the time of the take-down, and then the old components' certificates.
	oldCertificatesPath = component.WorkDir + "/inherited/certificates"
	// giveBackGrace lets a host that has stopped Keelson's components go on until it has started the old ones.
	giveBackGrace = 3 * time.Minute
)

// libraryOf names the script that knows an installer's files and processes.
func libraryOf(installer state.Installer) (string, error) {
	switch installer {
	case state.Kubeadm, state.Kubespray:
		return "kubeadm", nil
	case state.RKE:
		return "rke", nil
	default:
		return "", fmt.Errorf("this release of Keelson does not know the installer %q", installer)
	}
}

// portsOf lists the ports that the old components of these roles share with Keelson's.
func portsOf(roles []spec.Role) string {
	const controllerManagerPort, schedulerPort = 10257, 10259
	var ports []int
	if slices.Contains(roles, spec.RoleEtcd) {
		ports = append(ports, facts.EtcdClientPort, facts.EtcdPeerPort)
	}
	if slices.Contains(roles, spec.RoleControlPlane) {
		ports = append(ports, spec.APIServerPort, controllerManagerPort, schedulerPort)
	}
	return strings.Trim(fmt.Sprint(append(ports, component.KubeletPort)), "[]")
}

func (h Host) beginWithInstaller(check string, installer state.Installer) (*script, error) {
	library, err := libraryOf(installer)
	if err != nil {
		return nil, err
	}
	s := h.begin(check, "install", "etcd", "clean", "inherited", library)
	s.set("installer", string(installer))
	return s, nil
}

// TakeDown saves the old installer's files and unit states, stops its components, and keeps them from starting again.
// Once it has succeeded it does nothing, until a GiveBack. The facts are out of date afterwards.
func (h Host) TakeDown(ctx context.Context, installer state.Installer, roles []spec.Role) error {
	s, err := h.beginWithInstaller(claimedOrBlank, installer)
	if err != nil {
		return err
	}
	s.grace = swapGrace
	s.set("ports", portsOf(roles))
	s.call("take_down")
	return h.do(ctx, s)
}

// GiveBack takes Keelson off the host, and starts the old components on etcd's present data. It returns once they
// listen. The facts are out of date afterwards.
func (h Host) GiveBack(ctx context.Context, installer state.Installer) error {
	s, err := h.beginWithInstaller(claimedOrBlank, installer)
	if err != nil {
		return err
	}
	if h.Facts().TakenDown {
		noted, err := h.ReadFile(ctx, oldCertificatesPath)
		if err == nil {
			err = requireUnexpired(noted, time.Now())
		}
		if err != nil {
			return err
		}
	}
	s.grace = giveBackGrace
	s.giveBack()
	return h.do(ctx, s)
}

func (s *script) giveBack() {
	s.call("require_way_back")
	names := lastFirst(component.All())
	s.stop(names)
	for _, name := range names {
		s.call("withdraw", string(name))
	}
	s.call("give_back")
}

// requireUnexpired passes over a certificate that had expired before the take-down, since nothing can have used it.
func requireUnexpired(noted []byte, now time.Time) error {
	first, rest, _ := bytes.Cut(noted, []byte("\n"))
	since, _ := strconv.ParseInt(string(first), 10, 64)
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err == nil && certificate.NotAfter.Unix() > since && now.After(certificate.NotAfter) {
			return fmt.Errorf("the old certificate %q expired on %s, so the old components would not work, and "+
				"nothing was changed; go on with `keelson adopt`, or delete %s on the host, go back, and renew "+
				"the certificates at once", certificate.Subject.CommonName,
				certificate.NotAfter.Format(time.DateOnly), oldCertificatesPath)
		}
	}
	return nil
}

// DropSaved deletes what TakeDown saved, and the old installer's copies of the cluster's keys.
func (h Host) DropSaved(ctx context.Context, installer state.Installer) error {
	s, err := h.beginWithInstaller(claimed, installer)
	if err != nil {
		return err
	}
	s.call("drop_saved")
	if err := h.do(ctx, s); err != nil {
		return err
	}
	h.edit(func(host *facts.Host) { host.Saved, host.TakenDown = "", false })
	return nil
}
