package importer

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"keelson.dev/keelson/spec/internal/draft"
	"keelson.dev/keelson/spec/internal/source"
)

// fileDir holds the carried files on the hosts. At their old paths they could replace one of the system's.
const fileDir = "/etc/kubernetes/files"

// A flag's name says whether it takes a path. Its value cannot: api/all=true and /system.slice are none.
var (
	fileFlag      = regexp.MustCompile(`(file|kubeconfig|-config|-filepath-\w+|^tls-sni-cert-key)$`)
	secretFile    = regexp.MustCompile(`token|webhook|kubeconfig|key`)
	directoryFlag = regexp.MustCompile(`(-dir|-path|^resolv-conf|^lock-file)$`)
	pathText      = regexp.MustCompile(`^[-\w./+~ ]*[./][-\w./+~ ]*$`)
)

// namesFile reports whether the component reads a file that its user must bring.
func namesFile(flag string) bool {
	return fileFlag.MatchString(flag) && flag != "runtime-config" && !namesDirectory(flag)
}

// namesDirectory reports whether the flag names a place that the component fills, or that the host has anyway.
func namesDirectory(flag string) bool { return directoryFlag.MatchString(flag) }

func isPath(value string) bool { return pathText.MatchString(value) }

// readBinds takes a list of HOST:CONTAINER[:OPTIONS].
func (s *flagSet) readBinds(list *source.Value) {
	for _, bind := range list.Items() {
		if parts := strings.Split(bind.Text(), ":"); len(parts) > 1 && path.IsAbs(parts[0]) && isPath(parts[0]) {
			s.binds[path.Clean(parts[1])] = parts[0]
		}
	}
}

// onHost gives the host's path for one in the component's container.
func (s *flagSet) onHost(name string) string {
	clean := path.Clean(name)
	for directory := clean; len(directory) > 1; directory = path.Dir(directory) {
		if outside, found := s.binds[directory]; found {
			return path.Join(outside, clean[len(directory):])
		}
	}
	return name
}

// placePaths gives a flag's values as Keelson's component needs them, and lists the files that they name.
func (s *flagSet) placePaths(name string, given flag) []string {
	values := slices.Clone(given.values)
	for i, value := range values {
		switch {
		case value == "" || namesFile(name) && path.Dir(value) == fileDir:
		case namesDirectory(name):
			values[i] = s.onHost(value)
		case name == "tls-sni-cert-key":
			pair, domains, limited := strings.Cut(value, ":")
			certificate, key, _ := strings.Cut(pair, ",")
			suffix := "-" + strconv.Itoa(i+1)
			values[i] = s.bring("tls-sni-cert"+suffix, certificate, given.origin) + "," +
				s.bring("tls-sni-key"+suffix, key, given.origin)
			if limited {
				values[i] += ":" + domains
			}
		case namesFile(name) && len(values) > 1:
			values[i] = s.bring(name+"-"+strconv.Itoa(i+1), value, given.origin)
		case namesFile(name):
			values[i] = s.bring(name, value, given.origin)
		}
	}
	return values
}

var extension = regexp.MustCompile(`\.[a-z]{1,4}$`)

// bring lists a file that only the old hosts have, and returns its new path. Until its user supplies it, the commit
// is invalid: leaving the flag out would turn off an audit policy or a way to log in.
func (s *flagSet) bring(name, oldPath string, origin *source.Value) string {
	if s.component != apiServer {
		name = s.component + "-" + name
	}
	if secretFile.MatchString(name) {
		variable := secretPrefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		origin.Note("the flag is carried, and its file is not",
			"put the file's text in the environment variable "+variable)
		return s.addFile(name+extension.FindString(oldPath), "fromEnv", variable, origin)
	}
	name += extension.FindString(oldPath)
	origin.Note("the flag is carried, and its file is not",
		"copy that from an old host to files/"+name+" beside the cluster file")
	return s.addFile(name, "source", "files/"+name, origin)
}

// addFile lists a file whose content comes from the key, and returns its path.
func (s *flagSet) addFile(name, key, value string, origin *source.Value) string {
	name = fileDir + "/" + name
	s.files.Add(draft.Map(origin).Set("path", draft.Text(name, nil)).Set(key, draft.Text(value, nil)))
	return name
}

// implyFile adds a flag with a file whose text the source has, unless its user names another.
func (s *flagSet) implyFile(flag, name, text string, origin *source.Value) {
	switch {
	case s.has(flag):
	case mayBeSecret("", text):
		s.imply(flag, s.bring(flag, name, origin), origin)
	default:
		s.imply(flag, s.addFile(name, "content", text, origin), origin)
	}
}
