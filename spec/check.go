package spec

import (
	_ "crypto/sha256" // lets the reference package read digests
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/distribution/reference"
)

var (
	dnsLabel     = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

const labelRule = "use at most 63 letters, digits and dashes, with no dash at either end"

// checkCluster validates a cluster that has its defaults, and still the file's order.
func (r *report) checkCluster(c *Cluster) {
	if c.APIVersion != APIVersion {
		r.add("apiVersion", quote(c.APIVersion)+" is not a version that this Keelson reads", "write "+APIVersion)
	}
	if c.Kind != Kind {
		r.add("kind", quote(c.Kind)+" is not a kind that Keelson reads", "write "+Kind)
	}
	if !dnsLabel.MatchString(c.Name) {
		r.add("name", quote(c.Name)+" is not a valid cluster name", labelRule)
	}
	r.checkLine("after", c.After)
	r.checkVersions(c)
	if c.Etcd.Snapshots != nil {
		r.checkSnapshots("etcd.snapshots", *c.Etcd.Snapshots)
	}
	if c.Certificates.Lifetime.Duration < time.Minute {
		r.add("certificates.lifetime", "certificates would expire before they could be renewed", "use 1m or more")
	}
	if c.Maintenance != nil {
		r.checkMaintenance("maintenance", *c.Maintenance)
	}
	r.checkCeph("storage.ceph", c.Storage.Ceph)
	if c.Proxy != nil {
		r.checkProxy("proxy", *c.Proxy)
	}
	r.checkRegistries(c.Registries)
	r.checkSSH("ssh", c.SSH)
	r.checkLine("image", c.Image)
	r.checkImage("images.pause", c.Images.Pause)
	r.checkImage("images.coredns", c.Images.CoreDNS)
	r.checkAPI(c)
	r.checkVirtualIP(c)
	r.checkNetwork(c)
	r.checkCoreDNS("coredns", c)
	r.checkDataDirs(c.DataDirs)
	r.checkComponents("components", c, c.Components)
	r.checkPackages("packages", &c.Packages)
	r.checkPins(c)
	r.checkHooks(c.Hooks)
	r.checkAddons(c)
	r.checkHosts(c)
	r.checkFileClashes(c)
	r.checkControlPlane(c)
}

func (r *report) checkImage(at keyPath, image string) {
	if _, err := reference.ParseNormalizedNamed(image); err != nil {
		r.add(at, quote(image)+" is not an image reference",
			"write REGISTRY/NAME:TAG or REGISTRY/NAME@sha256:DIGEST, with the name in lower case")
	}
}

// checkLine refuses text that could end a line of a unit file or a log.
func (r *report) checkLine(at keyPath, text string) bool {
	breaks := func(char rune) bool { return unicode.In(char, unicode.Cc, unicode.Zl, unicode.Zp) }
	if strings.ContainsFunc(text, breaks) {
		r.add(at, "this holds a newline or another control character",
			"keep it on one line; a folded block needs >- in place of >")
		return false
	}
	return true
}

// checkSecretName never shows the name, in case it is the secret itself.
func (r *report) checkSecretName(at keyPath, name string) {
	if !variableName.MatchString(name) || !strings.HasPrefix(name, SecretPrefix) || name == SecretPrefix {
		r.add(at, "only environment variables named "+SecretPrefix+"… can be read",
			"give the variable's name, such as "+SecretPrefix+"TOKEN, in letters, digits and _")
	}
}

// checkEither demands exactly one of two keys.
func (r *report) checkEither(at keyPath, first, second string) {
	switch hasFirst, hasSecond := r.given(at.key(first)), r.given(at.key(second)); {
	case hasFirst && hasSecond:
		r.add(at, "both "+first+" and "+second+" are set", "keep one of them")
	case !hasFirst && !hasSecond:
		r.add(at, "neither "+first+" nor "+second+" is set", "add one of them")
	}
}
