package inherited

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

var inputFlag = regexp.MustCompile(`(-file|-config|kubeconfig)$|-filepath-`)

// Inputs lists the files that a flag's value has its component read.
func Inputs(flag, value string) []string {
	switch {
	case flag == "tls-sni-cert-key":
		pair, _, _ := strings.Cut(value, ":")
		return strings.Split(pair, ",")
	case value == "" || flag == "runtime-config" || flag == "log-file" || !inputFlag.MatchString(flag):
		return nil
	}
	return []string{value}
}

// Reference is one file's mention of another that its component reads too.
type Reference struct {
	// Written may be relative to the file that has it. Path is absolute.
	Written, Path string
}

// referenceKeys are those of kubeconfigs, and of the API server's configuration files.
var referenceKeys = []string{
	"certificate-authority", "client-certificate", "client-key", "tokenFile", "kubeConfigFile", "caBundle",
	"clientCert", "clientKey",
}

// References lists the files that a file names.
func References(name string, content Content) (found []Reference) {
	var tree any
	if yaml.Unmarshal(content, &tree) != nil {
		return nil
	}
	var walk func(parent string, node any)
	walk = func(parent string, node any) {
		switch node := node.(type) {
		case []any:
			for _, item := range node {
				walk(parent, item)
			}
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(node)) {
				written, _ := node[key].(string)
				if written != "" && (slices.Contains(referenceKeys, key) || parent == "plugins" && key == "path") {
					found = append(found, Reference{written, Resolve(name, written)})
				}
				walk(key, node[key])
			}
		}
	}
	walk("", tree)
	return found
}

// Resolve gives the path that a file means by one that it names.
func Resolve(file, written string) string {
	if path.IsAbs(written) {
		return written
	}
	return path.Join(path.Dir(file), written)
}

// within lists the files of a directory that were read, in order. The kubelet passes by those with a dot first.
func (h Host) within(directory string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(h.Files)), func(name string) bool {
		return directory == "" || path.Dir(name) != path.Clean(directory) || strings.HasPrefix(path.Base(name), ".")
	})
}
