package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"keelson.dev/keelson/spec/internal/draft"
	"keelson.dev/keelson/spec/internal/source"
)

// eggoRole is the role whose hosts get a section of install, or of install.addition.
func eggoRole(section string) string {
	switch section {
	case "master", "kubernetes-master", "dns":
		return roleControlPlane
	case "worker", "node", "kubernetes-worker", "network", "container", "image":
		return roleWorker
	case "etcd":
		return roleEtcd
	case "loadbalance":
		return roleLoadBalancer
	}
	return ""
}

func eggoEvent(schedule string) string {
	return map[string]string{
		"prejoin": "pre-join", "postjoin": "post-join", "precleanup": "pre-remove", "postcleanup": "post-remove",
	}[schedule]
}

// ownSoftware would stand in the way of what Keelson installs.
var ownSoftware = regexp.MustCompile(`(?i)^(kube|etcd|docker|containerd|isula|coredns|cri-o)`)

// eggoInstall carries scripts as hooks, and the additions from a package repository as packages.
func (c *cluster) eggoInstall(install *source.Value) {
	for _, section := range install.Fields() {
		role := eggoRole(section.Name())
		if role == "" {
			continue
		}
		for _, entry := range section.Items() {
			if strings.EqualFold(entry.Get("type").Text(), "shell") {
				c.eggoHooks(entry, role)
			} else {
				entry.Note(NotCarried, "Keelson installs the cluster's software itself")
			}
		}
	}
	for _, name := range []string{"loadbalance", "etcd", "master", "worker"} {
		packages := draft.List(nil)
		for _, entry := range install.Get("addition", name).Items() {
			switch strings.ToLower(entry.Get("type").Text()) {
			case "shell":
				c.eggoHooks(entry, eggoRole(name))
			case "repo":
				c.eggoPackages(entry, packages)
			case "yaml":
				entry.Note(NotCarried, "commit the manifest, and list it under addons")
			case "pkg", "image":
				entry.Note(NotCarried, "put it in the directory for --artifacts, and list a package under packages")
			default:
				entry.Note(NotCarried, "put it in place with a package or a pre-join hook")
			}
		}
		c.packages.Set(eggoRole(name), packages)
	}
}

// maxInstalled is needed since one value can list thousands of names, which the limits of the document do not count.
const maxInstalled = 10_000

func (c *cluster) eggoNames(given *source.Value) (names []string) {
	if c.installed > maxInstalled {
		// The file is refused already, and searching the rest for secrets takes long.
		return nil
	}
	for name := range strings.SplitSeq(freeText(given), ",") {
		c.installed++
		if c.installed > maxInstalled {
			c.root.Refuse(fmt.Sprintf("install lists more than the limit of %d packages and scripts", maxInstalled),
				"shorten it")
			return nil
		}
		names = append(names, strings.TrimSpace(name))
	}
	return names
}

func (c *cluster) eggoPackages(entry *source.Value, packages *draft.Node) {
	names := entry.Get("name")
	for _, name := range c.eggoNames(names) {
		if ownSoftware.MatchString(name) {
			names.Note("packages of Kubernetes, etcd and container runtimes are "+NotCarried,
				"Keelson installs its own")
		} else {
			packages.Add(draft.Text(name, names).Optional())
		}
	}
}

func (c *cluster) eggoHooks(entry *source.Value, role string) {
	names, event := entry.Get("name"), eggoEvent(strings.ToLower(entry.Get("schedule").Text()))
	if event == "" || names.Text() == "" || strings.ContainsAny(names.Text(), ":@=") {
		entry.Note(NotCarried,
			"a hook needs a script's file name, and the schedule prejoin, postjoin, precleanup or postcleanup")
		return
	}
	// eggo's manual has the second spelling, and its code the first. A bare number is seconds.
	limit := preferred(entry.Get("timeout"), entry.Get("TimeOut"))
	timeout := cmp.Or(limit.Text(), "30s")
	if strings.Trim(timeout, "0123456789") == "" {
		timeout += "s"
	}
	for _, name := range c.eggoNames(names) {
		c.hooks.Add(draft.Map(entry).Optional().
			Set("name", draft.Text(role+"-"+event+"-"+strings.TrimSuffix(name, ".sh"), names)).
			Set("when", draft.Text(event, nil)).
			Set("roles", roleList(role)).Set("script", draft.Text("hooks/"+name, names)).
			Set("timeout", draft.Text(timeout, limit).Optional()))
	}
	names.Note("the hook is carried, and its script is not",
		"copy that from the package's file directory to hooks/ beside the cluster file, "+
			"and change its EGGO_ variables to Keelson's")
}
