package facts

import (
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unique"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// capSysResource is the bit of CAP_SYS_RESOURCE in a capability set.
const capSysResource = 1 << 24

var versionPattern = regexp.MustCompile(`\d+\.\d+\.\d+`)

// Parse reads the probe's output: one fact a line, its kind first, and "end" last.
func Parse(output string) (Host, error) {
	reader := probeReader{host: NewHost()}
	for line := range strings.Lines(output) {
		// A fact that was a part of the output would keep all of it in memory, for every host. Most lines are the
		// same on all of them, and so share one copy.
		kind, rest, _ := strings.Cut(unique.Make(strings.TrimSuffix(line, "\n")).Value(), " ")
		if kind == "end" {
			return reader.finish()
		}
		reader.system(kind, rest)
		reader.software(kind, rest)
		reader.unit(kind, rest)
		if fitness := reader.host.Fitness; fitness != nil {
			fitness.read(kind, rest)
		}
	}
	return Host{}, errors.New("the probe's output was cut short")
}

type probeReader struct {
	host Host
	// stamp is the one that the coming lines belong to.
	stamp      string
	markerErr  error
	newerStamp error
}

func (r *probeReader) finish() (Host, error) {
	switch {
	case errors.Is(r.markerErr, ErrNewerMarker):
		return Host{}, r.markerErr
	case r.newerStamp != nil:
		return Host{}, r.newerStamp
	case r.host.Marker != nil:
		r.host.Foreign = ""
	case r.markerErr != nil:
		r.host.Foreign = "a damaged marker, /etc/keelson/marker.json"
	}
	return r.host, nil
}

func (r *probeReader) system(kind, rest string) {
	host, system := &r.host, &r.host.System
	switch kind {
	case "arch":
		system.Arch = strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(rest)
	case "os":
		system.Family = familyOf(strings.Fields(rest))
	case "boot":
		host.BootID = rest
	case "reboot-required":
		host.RebootRequired = true
	case "machine":
		host.MachineID = rest
	case "fitness":
		host.Fitness = &Fitness{Disks: map[string]Disk{}}
	case "systemd":
		system.Systemd = true
	case "container":
		system.Container = true
	case "capabilities":
		set, err := strconv.ParseUint(rest, 16, 64)
		system.Restricted = err == nil && set&capSysResource == 0
	case "resolved":
		system.ResolvedStub = true
	case "missing-module":
		module, kernel, _ := strings.Cut(rest, " ")
		system.MissingModules = append(system.MissingModules, module)
		system.Kernel = kernel
	case "selinux":
		system.SELinux = true
	case "containerd":
		system.Containerd, _ = spec.ParseVersion(versionPattern.FindString(rest))
	case "containerd-file":
		host.ContainerdFile = rest
	case "containerd-config":
		system.ContainerdConfig = string(decode(rest))
	case "containerd-merged":
		system.ContainerdMerged = string(decode(rest))
	case "runc":
		system.Runc = true
	case "cni":
		system.CNIDir = rest
	case "address":
		text, _, _ := strings.Cut(rest, "/")
		address, err := netip.ParseAddr(text)
		if err == nil && address.Is4() && !slices.Contains(host.Addresses, address) {
			host.Addresses = append(host.Addresses, address)
		}
	case "address6":
		host.readIPv6(rest)
	case "virtual-ip":
		system.VirtualIP, _ = netip.ParseAddr(rest)
	case "floating":
		host.Floating = new(ParseFloating(rest))
	case "mtu":
		system.readMTU(rest)
	case "transport":
		// The stage is left out where there is no move.
		_, _ = fmt.Sscan(rest, &host.Transport.Send, &host.Transport.Other, &host.Transport.Stage)
	case "missing-route":
		if prefix, err := netip.ParsePrefix(rest); err == nil {
			host.Routes.Missing = append(host.Routes.Missing, prefix)
		}
	case "stray-route":
		to, via, _ := strings.Cut(rest, " ")
		prefix, prefixErr := netip.ParsePrefix(to)
		if _, err := netip.ParseAddr(via); err == nil && prefixErr == nil {
			host.Routes.Stray = append(host.Routes.Stray, prefix)
		}
	case "epoch":
		host.Epoch = state.ParseEpoch(decode(rest))
	case "pod-fault":
		host.PodFault = PodFault(rest)
	case "busy":
		host.Busy = true
	case "foreign":
		host.Foreign = rest
	case "marker":
		if host.Marker == nil && !errors.Is(r.markerErr, ErrNewerMarker) {
			host.Marker, r.markerErr = ParseMarker(decode(rest))
		}
	}
}

func (s *System) readMTU(line string) {
	size, rest, _ := strings.Cut(line, " ")
	text, _, _ := strings.Cut(rest, "/")
	mtu, sizeErr := strconv.Atoi(size)
	if address, err := netip.ParseAddr(text); err == nil && sizeErr == nil && mtu < UsualMTU {
		if s.SmallMTUs == nil {
			s.SmallMTUs = map[netip.Addr]int{}
		}
		s.SmallMTUs[address] = mtu
	}
}

func (r *probeReader) software(kind, rest string) {
	host := &r.host
	stamp := host.Stamps[r.stamp]
	switch kind {
	case "command":
		host.Commands[rest] = true
	case "package":
		host.Packages[rest] = true
	case "binary":
		host.Binaries[rest] = true
	case "image":
		host.Images[rest] = true
	case "image-store":
		host.ImageStore = rest
	case "lost":
		name, reason, _ := strings.Cut(rest, " ")
		host.Lost[name] = reason
	case "archive":
		host.Archives[rest] = true
	case "snapshot":
		host.Snapshots = append(host.Snapshots, strings.TrimSuffix(rest, ".db"))
	case "copied":
		host.Copies[rest] = true
	case "saved":
		host.Saved = state.Installer(rest)
	case "taken-down":
		host.TakenDown = true
	case "etcd-data":
		host.EtcdData = true
	case "etcd-lost-log":
		host.EtcdLostLog = true
	case "cpu-policy":
		host.CPUPolicy = policyOf(rest)
	case "memory-policy":
		host.MemoryPolicy = policyOf(rest)
	case "sum":
		// sha256sum marks a line whose name it had to escape.
		sum, path, _ := strings.Cut(rest, "  ")
		if plain, escaped := strings.CutPrefix(sum, `\`); escaped {
			sum, path = plain, strings.ReplaceAll(path, `\\`, `\`)
		}
		host.Files[path] = sum
	case "exposed":
		host.Exposed = append(host.Exposed, rest)
	case "certificate":
		_, path, _ := strings.Cut(rest, " ")
		if certificate, err := ParseCertificate(decode(rest)); err == nil {
			host.Certificates[strings.Clone(path)] = certificate
		}
	case "stamp":
		r.stamp = rest
		host.Stamps[rest] = Stamp{}
	case "format":
		// A stamp without this line has format 1.
		if format, _ := strconv.Atoi(rest); format > MarkerFormat {
			r.newerStamp = newerFormat("its stamp of "+r.stamp, format)
		}
	case "digest":
		stamp.Digest = rest
		host.Stamps[r.stamp] = stamp
	case "version":
		stamp.Version, _ = spec.ParseVersion(rest)
		host.Stamps[r.stamp] = stamp
	case "health":
		// A check without a path leaves the last field unread.
		_, _ = fmt.Sscan(rest, &stamp.Health.Port, &stamp.Health.TLS, &stamp.Health.Path)
		host.Stamps[r.stamp] = stamp
	case "file", "cert":
		stamp.Paths = append(stamp.Paths, rest)
		host.Stamps[r.stamp] = stamp
	}
}

func (r *probeReader) unit(kind, rest string) {
	if kind != "unit" {
		return
	}
	name, state, _ := strings.Cut(rest, " ")
	unit := r.host.Units[name]
	switch state {
	case "active", "reloading", "refreshing":
		unit.Running = true
	case "failed":
		unit.Failed = true
	case "enabled":
		unit.Enabled = !unit.Masked
	case "masked":
		unit.Masked, unit.Enabled = true, false
	default:
		return
	}
	r.host.Units[name] = unit
}

func familyOf(ids []string) Family {
	for _, id := range ids {
		switch id {
		case "debian", "ubuntu":
			return Debian
		case "rhel", "fedora", "centos":
			return RHEL
		}
	}
	return ""
}

// decode reads a file's content, which stands before its path, escaped as in a URL.
// It gives nothing for a wrong escape, which then reads as a damaged file.
func decode(fact string) []byte {
	escaped, _, _ := strings.Cut(fact, " ")
	content, err := url.PathUnescape(escaped)
	if err != nil {
		return nil
	}
	return []byte(content)
}

func policyOf(checkpoint string) string {
	var content struct {
		PolicyName string `json:"policyName"`
	}
	if json.Unmarshal(decode(checkpoint), &content) != nil {
		return ""
	}
	return content.PolicyName
}

// CertificatePreamble stands before the PEM block of a leaf, where TLS libraries pass over it.
const CertificatePreamble = "key-sha256 %s\nepoch %d\n"

// ParseCertificate reads the file of a leaf certificate.
func ParseCertificate(file []byte) (Certificate, error) {
	block, _ := pem.Decode(file)
	if block == nil {
		return Certificate{}, errors.New("no PEM block")
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return Certificate{}, err
	}
	certificate := Certificate{
		Issuer:     hex.EncodeToString(leaf.AuthorityKeyId),
		CommonName: leaf.Subject.CommonName,
		Group:      strings.Join(leaf.Subject.Organization, ","),
		Names:      leaf.DNSNames,
		NotBefore:  leaf.NotBefore,
		NotAfter:   leaf.NotAfter,
	}
	for _, address := range leaf.IPAddresses {
		certificate.Names = append(certificate.Names, address.String())
	}
	slices.Sort(certificate.Names)
	if _, err := fmt.Sscanf(string(file), CertificatePreamble, &certificate.KeySum, &certificate.Epoch); err != nil {
		return Certificate{}, fmt.Errorf("not issued by Keelson: %w", err)
	}
	return certificate, nil
}
