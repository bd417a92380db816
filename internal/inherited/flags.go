package inherited

import (
	"strconv"
	"strings"
)

// Flags are a process's, by their names without dashes. A repeated flag has several values.
type Flags map[string][]string

// ParseFlags reads a command line as Kubernetes and etcd do. Neither takes any other arguments than flags.
func ParseFlags(args []string) Flags {
	flags := Flags{}
	for i, arg := range args {
		if !strings.HasPrefix(arg, "-") || strings.Trim(arg, "-") == "" {
			continue
		}
		name, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if !joined {
			value = "true"
			if i+1 < len(args) && (args[i+1] == "-" || !strings.HasPrefix(args[i+1], "-")) {
				value = args[i+1]
			}
		}
		name = strings.ReplaceAll(name, "_", "-")
		flags[name] = append(flags[name], value)
	}
	return flags
}

// Get is the value that counts, which is the last. It is empty for a flag that is not given.
func (f Flags) Get(name string) string {
	if values := f[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// List reads a flag that may be repeated, or have commas, or both.
func (f Flags) List(name string) (items []string) {
	for _, value := range f[name] {
		for item := range strings.SplitSeq(value, ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
	}
	return items
}

// On reports whether a flag is given, and true.
func (f Flags) On(name string) bool {
	on, _ := strconv.ParseBool(f.Get(name))
	return on
}
