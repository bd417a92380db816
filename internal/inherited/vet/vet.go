// Package vet says what keeps a running cluster from being adopted with a cluster file, and what its owner should
// know first. It does no I/O and reads no clock, and no finding quotes a secret.
//
// Only what would lose data, access or a safeguard is refused. What is merely different is a warning.
package vet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/inherited/carry"
	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

// File is a cluster file with all that it reads.
type File = carry.File

// Code tells a kind of finding from others.
type Code string

// The codes.
const (
	Unread      Code = "unread"
	Unlisted    Code = "unlisted"
	Layout      Code = "layout"
	Keys        Code = "keys"
	Etcd        Code = "etcd"
	Nodes       Code = "nodes"
	Versions    Code = "versions"
	Roles       Code = "roles"
	Network     Code = "network"
	DNS         Code = "dns"
	Names       Code = "names"
	Settings    Code = "settings"
	Controllers Code = "controllers"
)

// Finding is one refusal or warning.
type Finding struct {
	Code Code `json:"code"`
	// Hosts is empty where it is about the whole cluster.
	Hosts   []string `json:"hosts,omitempty"`
	Problem string   `json:"problem"`
	Remedy  string   `json:"remedy,omitempty"`
	Refuses bool     `json:"refuses"`
}

func (f Finding) String() string {
	return strings.TrimSuffix(strings.TrimPrefix(phrase.Names(f.Hosts)+": "+f.Problem+"; "+f.Remedy, ": "), "; ")
}

// Findings has each finding once, with all the hosts that it is true of.
type Findings []Finding

// Refusals are those that stop an adoption.
func (f Findings) Refusals() Findings { return f.only(true) }

// Warnings are the others.
func (f Findings) Warnings() Findings { return f.only(false) }

func (f Findings) only(refuses bool) Findings {
	return slices.DeleteFunc(slices.Clone(f), func(finding Finding) bool { return finding.Refuses != refuses })
}

// check is one run of Check.
type check struct {
	seen *inherited.Inspection
	// begun is set where other hosts may be Keelson's already.
	begun    bool
	findings Findings
	// places finds a finding by all but its hosts.
	places map[[2]string]int
}

// Check judges a cluster and the file that it is to be adopted with. The inspection must be of the file's hosts.
func Check(seen *inherited.Inspection, file File, now time.Time) Findings {
	c, described := checkCluster(seen, now)
	if described != nil {
		c.compare(described, file)
	}
	return c.findings
}

// Describe judges a cluster as Check does with the file that describes it. With a refusal, there may be no such file.
func Describe(seen *inherited.Inspection, now time.Time) (*carry.Description, Findings) {
	c, described := checkCluster(seen, now)
	if described != nil {
		c.compare(described, described.File())
	}
	return described, c.findings
}

// checkCluster gives no description of a cluster that was not seen whole, since most of what could be said of that
// would only be an echo.
func checkCluster(seen *inherited.Inspection, now time.Time) (*check, *carry.Description) {
	c := &check{seen: seen, places: map[[2]string]int{}}
	c.foreignNodes()
	if !c.hosts() || !c.keys(now) || !c.access() {
		return c, nil
	}
	c.versions()
	c.nodes()
	c.members()
	c.controllers()
	c.rancher()
	return c, carry.Describe(seen)
}

// CheckRemaining judges once more the hosts whose turn has come, which may be weeks after the adoption began. The
// inspection has only those and the volumes, so it says nothing else of the cluster as a whole.
func CheckRemaining(seen *inherited.Inspection, file File, keys *pki.Keys, now time.Time) Findings {
	c := &check{seen: seen, begun: true, places: map[[2]string]int{}}
	for _, host := range seen.Hosts {
		entry, listed := file.Spec.Host(host.Entry.Name)
		if !c.host(host) || !listed {
			continue
		}
		c.release(host, file.Spec.Kubernetes.Version, "the file has")
		c.ownKeys(host, keys, now)
		c.fitsFile(host, entry, file.Spec)
	}
	c.settings(file)
	return c.findings
}

func (c *check) add(finding Finding, host string) {
	key := [2]string{finding.Problem, finding.Remedy}
	place, known := c.places[key]
	if !known {
		place = len(c.findings)
		c.places[key] = place
		c.findings = append(c.findings, finding)
	}
	if hosts := &c.findings[place].Hosts; host != "" && !slices.Contains(*hosts, host) {
		*hosts = append(*hosts, host)
	}
}

// refuse takes no host for what is wrong with the whole cluster.
func (c *check) refuse(code Code, host, remedy, format string, args ...any) {
	c.add(Finding{Code: code, Problem: fmt.Sprintf(format, args...), Remedy: remedy, Refuses: true}, host)
}

func (c *check) warn(code Code, host, remedy, format string, args ...any) {
	c.add(Finding{Code: code, Problem: fmt.Sprintf(format, args...), Remedy: remedy}, host)
}

func (c *check) servers() []inherited.Host { return c.seen.Running(spec.ComponentAPIServer) }
