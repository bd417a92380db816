package importer

import (
	"cmp"
	"math"
	"net"
	"reflect"
	"strconv"
	"strings"

	"keelson.dev/keelson/spec/internal/draft"
	"keelson.dev/keelson/spec/internal/source"
)

// ConfigKey is what counts in the place of a flag that a component ignores beside its configuration file.
type ConfigKey struct {
	// Path has dots between its levels.
	Path string
	// Kind is that of the component's own type for it.
	Kind reflect.Kind
}

// Configure says as a configuration file what those of a component's flags say that it would ignore beside one.
func Configure(component string, flags map[string][]string, options Options) []byte {
	s, origin := newFlagSet(component), source.Open(newMap(0)).Root
	for name, values := range flags {
		if _, isIgnored := options.ConfigKey(component, name); isIgnored {
			s.flags[name] = flag{origin, values}
		}
	}
	s.draft(options)
	return s.config.Compact()
}

// configure says under config what the flag said.
func (s *flagSet) configure(key ConfigKey, given flag) {
	levels := strings.Split(key.Path, ".")
	// As flags, these serve the nftables mode too. In the file, that has keys of its own.
	if s.flags["proxy-mode"].last() == "nftables" && levels[0] == "iptables" && levels[1] != "localhostNodePorts" {
		levels[0] = "nftables"
	}
	value := typed(key.Kind, given)
	if value == nil {
		given.origin.Note(NotCarried+", since "+s.component+" cannot read this value", "set "+key.Path+" under config")
		return
	}
	section := s.config
	for _, level := range levels[:len(levels)-1] {
		section = section.Section(level)
	}
	section.Set(levels[len(levels)-1], value.Optional())
}

// typed reads a flag's values as Kubernetes does. It is nil for one that Kubernetes would refuse.
func typed(kind reflect.Kind, given flag) *draft.Node {
	text, origin := given.last(), given.origin
	switch kind {
	case reflect.Bool:
		if truth, err := strconv.ParseBool(cmp.Or(text, "true")); err == nil {
			return draft.Bool(truth, origin)
		}
	case reflect.Int32:
		if number, err := strconv.ParseInt(text, 0, 32); err == nil {
			return draft.Real(float64(number), origin)
		}
	case reflect.Float32:
		if number, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(number) <= math.MaxFloat32 {
			return draft.Real(number, origin)
		}
	case reflect.Slice:
		list := draft.List(origin)
		for _, item := range listItems(given.values) {
			list.Add(draft.Text(item, nil))
		}
		return list
	case reflect.Map:
		return switches(listItems(given.values), origin)
	default:
		return draft.Text(text, origin)
	}
	return nil
}

// listItems reads a flag that is a list: repeated, with commas, or both.
func listItems(values []string) []string {
	return strings.FieldsFunc(strings.Join(values, ","), func(char rune) bool { return char == ',' })
}

// switches reads NAME=BOOLEAN, of which the last for each name counts.
func switches(items []string, origin *source.Value) *draft.Node {
	var names []string
	states := map[string]bool{}
	for _, item := range items {
		name, text, _ := strings.Cut(strings.ReplaceAll(item, " ", ""), "=")
		state, err := strconv.ParseBool(text)
		if err != nil {
			return nil
		}
		if _, repeated := states[name]; !repeated {
			names = append(names, name)
		}
		states[name] = state
	}
	all := draft.Map(origin)
	for _, name := range names {
		all.Set(name, draft.Bool(states[name], nil))
	}
	return all
}

// joinPorts makes one address of kube-proxy's two flags for each of its servers, as its file has one key for both.
func (s *flagSet) joinPorts() {
	for _, server := range []struct{ name, host, port string }{
		{"healthz", "0.0.0.0", "10256"}, {"metrics", "127.0.0.1", "10249"},
	} {
		addressFlag, portFlag := server.name+"-bind-address", server.name+"-port"
		address, port := s.flags[addressFlag], s.flags[portFlag]
		origin := cmp.Or(port.origin, address.origin)
		if origin == nil {
			continue
		}
		delete(s.flags, addressFlag)
		delete(s.flags, portFlag)
		if port.last() == "0" || address.origin != nil && address.last() == "" {
			origin.Note(NotCarried+", since kube-proxy's file cannot turn this server off",
				"set "+server.name+"BindAddress under config to 127.0.0.1:"+server.port)
			continue
		}
		host, ownPort, err := net.SplitHostPort(address.last())
		if err != nil {
			host = strings.Trim(address.last(), "[]")
		}
		if mayBeSecret("", address.last()) {
			withhold(address.origin)
			continue
		}
		s.imply(addressFlag, net.JoinHostPort(cmp.Or(host, server.host), cmp.Or(port.last(), ownPort, server.port)),
			origin)
	}
}
