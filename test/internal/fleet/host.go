package fleet

import (
	"bytes"
	_ "embed"
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"unique"

	"keelson.dev/keelson/internal/component"
)

const (
	stampDir   = component.WorkDir + "/components/"
	routeTable = component.ConfigDir + "/routes"
)

// blank is what the probe printed on a blank host of the lab, without the lines that identify it.
//
//go:embed blank.txt
var blank string

type host struct {
	fleet       *Fleet
	index, port int
	address     netip.Addr

	mu               sync.Mutex
	files            map[string]file
	running, enabled map[string]bool
	// traces are the probe's lines about binaries and plugins.
	traces []string
}

// file shares its text among hosts: each has the routes to all.
type file struct {
	text unique.Handle[string]
	sum  string
}

func newHost(f *Fleet, index, port int) *host {
	return &host{
		fleet:   f,
		index:   index,
		port:    port,
		address: Address(index),
		files:   map[string]file{},
		running: map[string]bool{},
		enabled: map[string]bool{},
	}
}

func (h *host) bootID() string { return fmt.Sprintf("00000000-0000-4000-8000-%012x", h.index) }

// read is for a caller that holds h.mu.
func (h *host) read(name string) string {
	if found, exists := h.files[name]; exists {
		return found.text.Value()
	}
	return ""
}

// podCIDR is unset until the host has routes.
func (h *host) podCIDR() netip.Prefix {
	ownRoute := " " + h.address.String() + "\n"
	for line := range strings.Lines(h.read(routeTable)) {
		if prefix, own := strings.CutSuffix(line, ownRoute); own {
			return netip.MustParsePrefix(prefix)
		}
	}
	return netip.Prefix{}
}

// run answers a script: the probe with facts, the proof with a pod, and a change by noting what it leaves on a host.
func (h *host) run(script string) []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	if strings.Contains(script, `echo "arch `) {
		return h.probe()
	}
	if isProof(script) {
		return fmt.Appendln(nil, "pod", h.podCIDR().Addr().Next().Next())
	}
	if isWayTrial(script) {
		return []byte("ready\n")
	}
	// The libraries come before the test of the marker, and the calls after it.
	for _, check := range []string{"\nrequire_claim\n", "\nrequire_claim_or_blank\n"} {
		if _, calls, found := strings.Cut(script, check); found {
			for _, words := range commands(calls) {
				h.call(words[0], words[1:])
			}
		}
	}
	return nil
}

func isProof(script string) bool { return strings.Contains(script, "\npods_dir=") }

func isWayTrial(script string) bool { return strings.Contains(script, "\necho ready\n") }

func (h *host) call(command string, args []string) {
	switch {
	case command == "put":
		h.files[args[0]] = file{unique.Make(args[2]), component.Sum([]byte(args[2]))}
	case command == "install_binary":
		h.traces = append(h.traces, "binary "+args[0])
	case command == "copy_plugin" && !slices.Contains(h.traces, "copied "+args[1]):
		h.traces = append(h.traces, "copied "+args[1])
	case command == "systemctl" && args[0] == "enable":
		for _, unit := range args[1:] {
			h.enabled[unit] = true
		}
	case command == "control":
		for _, unit := range args[1:] {
			h.running[unit] = args[0] != "stop"
		}
		if slices.Contains(args, component.Kubelet.Unit()) {
			h.fleet.api.register(h)
		}
	}
}

// commands splits lines into words, as a shell reads what quote.Shell wrote.
func commands(text string) (all [][]string) {
	var words []string
	var word strings.Builder
	inWord := false
	for text != "" {
		first := text[0]
		switch text = text[1:]; first {
		case ' ', '\n':
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			if first == '\n' && len(words) > 0 {
				all, words = append(all, words), nil
			}
		case '\'':
			var quoted string
			quoted, text, _ = strings.Cut(text, "'")
			word.WriteString(quoted)
		case '\\':
			escaped := min(1, len(text))
			word.WriteString(text[:escaped])
			text = text[escaped:]
		default:
			word.WriteByte(first)
		}
		inWord = first != ' ' && first != '\n'
	}
	return all
}

// probe follows probe.sh.
func (h *host) probe() []byte {
	system, _, _ := strings.Cut(blank, "fitness\n")
	if h.read(component.MarkerPath) == "" {
		system = blank
	}
	out := bytes.NewBufferString(system)
	encoded := func(kind, name string) {
		if text := h.read(name); text != "" {
			fmt.Fprintln(out, kind, url.PathEscape(text), name)
		}
	}
	fmt.Fprintf(out, "boot %s\nmachine %032x\naddress %s/15\n", h.bootID(), h.index+1, h.address)
	encoded("containerd-config", "/etc/containerd/config.toml")
	encoded("marker", component.MarkerPath)
	encoded("marker", component.SpareMarkerPath)
	if own := h.podCIDR(); own.IsValid() {
		fmt.Fprintln(out, "missing-route", own)
	}
	if h.running[component.Etcd.Unit()] {
		fmt.Fprintln(out, "etcd-data")
	}
	for _, trace := range h.traces {
		fmt.Fprintln(out, trace)
	}
	for _, name := range component.All() {
		if unit := name.Unit(); h.running[unit] && h.enabled[unit] {
			fmt.Fprintf(out, "unit %s active\nunit %s enabled\n", unit, unit)
		}
		stamp := h.read(path.Join(stampDir, string(name)))
		if stamp != "" {
			fmt.Fprintf(out, "stamp %s\n%s", name, stamp)
		}
		for line := range strings.Lines(stamp) {
			switch kind, owned, _ := strings.Cut(strings.TrimSpace(line), " "); kind {
			case "file":
				fmt.Fprintf(out, "sum %s  %s\n", h.files[owned].sum, owned)
			case "cert":
				encoded("certificate", owned)
			}
		}
	}
	out.WriteString("end\n")
	return out.Bytes()
}
