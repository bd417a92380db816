package clusterdns

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"keelson.dev/keelson/spec"
)

// directive is a line of a Corefile, with the block that it opens. At the top, its words are a server's zones.
type directive struct {
	words []string
	block []directive
}

func (d directive) String() string { return strings.Join(d.words, " ") }

// token matches a comment, a line's end, a quoted word or a plain one.
var token = regexp.MustCompile(`#.*|\n|"(?:[^"\\]|\\.)*"|\S+`)

func parseCorefile(text string) ([]directive, error) {
	// Each open block has an entry, whose last directive is the one that the next belongs to.
	open, fresh := [][]directive{nil}, true
	for _, word := range token.FindAllString(strings.TrimPrefix(text, "\uFEFF"), -1) {
		depth := len(open) - 1
		last := len(open[depth]) - 1
		switch {
		case word == "\n" || word[0] == '#':
			fresh = true
		case word == "{" && last >= 0:
			open, fresh = append(open, nil), true
		case word == "}" && depth > 0:
			outer := open[depth-1]
			outer[len(outer)-1].block = open[depth]
			open, fresh = open[:depth], true
		case word == "{" || word == "}":
			return nil, errors.New("a brace is out of place")
		case fresh:
			open[depth], fresh = append(open[depth], directive{words: []string{strings.Trim(word, `"`)}}), false
		default:
			open[depth][last].words = append(open[depth][last].words, strings.Trim(word, `"`))
		}
	}
	if len(open) > 1 {
		return nil, errors.New("a brace is not closed")
	}
	return open[0], nil
}

// usual matches the lines that Keelson's Corefile has too, or does as well without. An option follows its plugin's
// name and a colon.
var usual = regexp.MustCompile(`^(errors|loop|reload( \S+){0,2}|loadbalance( round_robin)?|cache 30|` +
	`health( :8080)?|health: lameduck \S+|ready( :8181)?|prometheus :9153|forward: max_concurrent 1000|` +
	`kubernetes: (pods insecure|ttl 30|fallthrough( in-addr\.arpa ip6\.arpa)?))$`)

func (f *Found) readCorefile(text string) {
	servers, err := parseCorefile(text)
	if err != nil {
		f.obstacle("the Corefile cannot be read: %v", err)
		return
	}
	// Some lines are judged by the cluster's domain, which may come after them.
	for _, server := range servers {
		for _, plugin := range server.block {
			if plugin.words[0] == "kubernetes" && len(plugin.words) > 1 && f.Domain == "" {
				f.Domain = zoneName(plugin.words[1])
			}
		}
	}
	hasRoot := false
	for _, server := range servers {
		if len(server.block) == 0 {
			f.unsupported(server.String())
			continue
		}
		for _, key := range server.words {
			zone := zoneName(strings.TrimSuffix(strings.TrimPrefix(strings.TrimSuffix(key, ","), "dns://"), ":53"))
			hasRoot = hasRoot || zone == ""
			f.readServer(zone, server.block)
		}
	}
	if !hasRoot || f.Domain == "" {
		f.obstacle("the Corefile does not serve both the cluster's domain and all other names")
	}
}

func zoneName(written string) string { return strings.ToLower(strings.TrimSuffix(written, ".")) }

// readServer takes the empty zone for the root.
func (f *Found) readServer(zone string, plugins []directive) {
	forwards := 0
	for _, plugin := range plugins {
		switch name := plugin.words[0]; {
		case name == "forward":
			forwards++
			f.readForward(zone, plugin)
		case name == "kubernetes" && zone == "":
			f.readKubernetes(plugin)
		case !usual.MatchString(plugin.String()):
			f.unsupported(plugin.String())
			continue
		}
		for _, option := range plugin.block {
			f.readOption(plugin.words[0] + ": " + option.String())
		}
	}
	if forwards != 1 {
		f.obstacle("the Corefile has %d lines of `forward` for %q, and Keelson's has one", forwards, zone+".")
	}
}

func (f *Found) readOption(line string) {
	switch line {
	case "forward: prefer_udp":
		f.note("a query that comes over TCP is forwarded over TCP, without `prefer_udp`")
	case "cache: disable success " + f.Domain, "cache: disable denial " + f.Domain:
	default:
		if !usual.MatchString(line) {
			f.unsupported(line)
		}
	}
}

func (f *Found) readKubernetes(plugin directive) {
	var zones []string
	for _, zone := range plugin.words[1:] {
		zones = append(zones, zoneName(zone))
	}
	slices.Sort(zones[min(1, len(zones)):])
	if !slices.Equal(zones, []string{f.Domain, "in-addr.arpa", "ip6.arpa"}) {
		f.unsupported(plugin.String())
	}
	if !slices.ContainsFunc(plugin.block, func(option directive) bool { return option.words[0] == "ttl" }) {
		f.note("the cluster's names get a TTL of 30 seconds, in place of 5")
	}
}

func (f *Found) readForward(zone string, plugin directive) {
	if len(plugin.words) < 3 || plugin.words[1] != "." && zoneName(plugin.words[1]) != zone {
		f.unsupported(plugin.String())
		return
	}
	if zone == "" && slices.Equal(plugin.words[2:], []string{"/etc/resolv.conf"}) {
		return
	}
	var servers []string
	for _, word := range plugin.words[2:] {
		server, ok := spec.ParseNameServer(strings.TrimPrefix(word, "dns://"))
		if !ok {
			f.unsupported(plugin.String())
			return
		}
		servers = append(servers, strings.TrimSuffix(server.String(), ":53"))
	}
	if zone == "" {
		f.Keys.Upstreams = servers
		return
	}
	if f.Keys.StubDomains == nil {
		f.Keys.StubDomains = map[string][]string{}
	}
	f.Keys.StubDomains[zone] = servers
}

func (f *Found) unsupported(line string) {
	f.obstacle("the Corefile has %q, which no key of coredns can say", line)
}
