package spec

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Proxy is how containerd and package managers reach the outside through a proxy.
type Proxy struct {
	// The proxy for HTTP: a URL, or `{fromEnv: NAME}` for one that holds a password.
	HTTP Value `json:"http,omitzero"`
	// The proxy for HTTPS: a URL, or `{fromEnv: NAME}` for one that holds a password.
	HTTPS Value `json:"https,omitzero"`
	// Names, domains and ranges that are reached directly. Loopback, both CIDRs, `.svc` and the DNS domain always are.
	NoProxy []string `json:"noProxy,omitempty"`
}

// Registry says how containerd reaches one image registry, and how Keelson reaches a host that has charts.
type Registry struct {
	// `HOST` or `HOST:PORT`, as image references have it.
	Name string `json:"name"`
	// URLs that are tried in order before the registry itself. A path that starts with `/v2/` is used as it stands.
	Mirrors []string `json:"mirrors,omitempty"`
	// A PEM file in the repository, trusted for this registry alone.
	CA string `json:"ca,omitempty"`
	// With `password`, a login for every pull on the Node, by any pod.
	Username string `json:"username,omitempty"`
	// The login's password. It stands in containerd's file, readable by root alone.
	Password Secret `json:"password,omitzero"`
}

var (
	urlPath      = regexp.MustCompile(`^[-\w./]*$`)
	proxyPattern = regexp.MustCompile(`^[-\w.*:]+$`)
)

// parseURL takes only a URL with one of these schemes and a valid host.
func parseURL(text string, schemes ...string) (_ *url.URL, ok bool) {
	parsed, err := url.Parse(text)
	return parsed, err == nil && slices.Contains(schemes, parsed.Scheme) &&
		isHostName(strings.ToLower(parsed.Hostname()))
}

// checkURL does not show the text, which may hold a password.
func (r *report) checkURL(at keyPath, text, example, credentials string) {
	switch parsed, ok := parseURL(text, "http", "https"); {
	case !ok || !urlPath.MatchString(parsed.Path) || strings.ContainsAny(text, "?#"):
		r.add(at, "this is not a plain http or https URL", "write one such as "+example)
	case parsed.User != nil:
		r.add(at, "the URL holds credentials", credentials)
	}
}

func (r *report) checkProxy(at keyPath, proxy Proxy) {
	if proxy.HTTP == (Value{}) && proxy.HTTPS == (Value{}) {
		r.add(at, "neither http nor https is set", "add one of them, or delete proxy")
	}
	check := func(at keyPath, value Value) {
		if value.FromEnv != "" {
			r.checkSecretName(at.key("fromEnv"), value.FromEnv)
		} else if value.Text != "" {
			r.checkURL(at, value.Text, "http://proxy.example.com:3128",
				"put the whole URL in an environment variable, and write {fromEnv: "+SecretPrefix+"PROXY}")
		}
	}
	check(at.key("http"), proxy.HTTP)
	check(at.key("https"), proxy.HTTPS)
	for i, exempt := range proxy.NoProxy {
		if _, err := netip.ParsePrefix(exempt); err != nil && !proxyPattern.MatchString(exempt) {
			r.add(at.key("noProxy").index(i), quote(exempt)+" is not a name, a domain or a range",
				"give one an item, such as .example.com or 198.51.100.0/24")
		}
	}
}

// exposesLogin follows containerd, which picks a login by the host that it calls, whatever the scheme.
func exposesLogin(mirror string, registries []Registry) bool {
	parsed, err := url.Parse(mirror)
	if err != nil || parsed.Scheme != "http" {
		return false
	}
	host := strings.ToLower(parsed.Hostname())
	if address, _ := netip.ParseAddr(host); address.IsLoopback() || host == "localhost" {
		return false
	}
	return slices.ContainsFunc(registries, func(registry Registry) bool {
		return registry.Username != "" && strings.EqualFold(registry.Name, parsed.Host)
	})
}

func (r *report) checkRegistries(registries []Registry) {
	taken := firstUses{}
	for i, registry := range registries {
		at := keyPath("registries").index(i)
		parsed, err := url.Parse("https://" + registry.Name)
		if err != nil || parsed.Host != registry.Name || !isHostName(parsed.Hostname()) {
			r.add(at.key("name"), "this is not the name of a registry", "write HOST or HOST:PORT, such as docker.io")
		} else {
			taken.claim(r, at.key("name"), registry.Name, "the registry "+quote(registry.Name), "merge the two entries")
		}
		mirrors := firstUses{}
		for j, mirror := range registry.Mirrors {
			r.checkURL(at.key("mirrors").index(j), mirror, "https://mirror.example.com",
				"give the mirror an entry of its own, with username and password")
			if exposesLogin(mirror, registries) {
				r.add(at.key("mirrors").index(j), "containerd would send this mirror its password over http://",
					"use https://, with ca for a private CA, or delete the mirror's username and password")
			}
			mirrors.claim(r, at.key("mirrors").index(j), mirror, "this mirror", "keep one of the two")
		}
		r.checkRepositoryFile(at.key("ca"), registry.CA)
		r.checkLine(at.key("username"), registry.Username)
		if (registry.Username == "") == r.given(at.key("password")) {
			r.add(at, "only one of username and password is set", "set both, or neither")
		}
		if r.given(at.key("password")) {
			r.checkSecretName(at.key("password").key("fromEnv"), registry.Password.FromEnv)
		}
	}
}
