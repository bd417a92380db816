package spec

import (
	"errors"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/spec/internal/document"
	"keelson.dev/keelson/spec/internal/draft"
	"keelson.dev/keelson/spec/internal/importer"
	"keelson.dev/keelson/spec/internal/source"
)

// ImportOptions adds to what another installer's file says.
type ImportOptions struct {
	// KubernetesVersion supplies or replaces the file's version, unless it is zero.
	KubernetesVersion Version
	// NewCluster leaves out of RKE's file what only an adoption needs, and replaces Flannel with the built-in network.
	// It replaces Canal only with DropNetworkPolicy.
	NewCluster, DropNetworkPolicy bool
}

// Imported is another installer's file as a cluster file. No part of it holds a password or a key.
type Imported struct {
	// File is text that Parse accepts.
	File []byte
	// Notes name the source's keys that were left out or changed, by line.
	Notes []Error
}

// ImportRKE converts RKE's cluster.yml. The name only labels notes and errors. A non-nil error is an Errors.
func ImportRKE(name string, data []byte, options ImportOptions) (*Imported, error) {
	return importFile(importer.RKE(), name, data, options)
}

// ImportEggo converts eggo's deploy file, as ImportRKE does RKE's. That file has no Kubernetes version, so the options
// must.
func ImportEggo(name string, data []byte, options ImportOptions) (*Imported, error) {
	return importFile(importer.Eggo(), name, data, options)
}

// ImportK0sctl converts k0sctl's file, as ImportRKE does RKE's.
func ImportK0sctl(name string, data []byte, options ImportOptions) (*Imported, error) {
	return importFile(importer.K0sctl(), name, data, options)
}

// ImportKubespray converts Kubespray's inventory, in INI or YAML, as ImportRKE does RKE's file.
func ImportKubespray(name string, data []byte, options ImportOptions) (*Imported, error) {
	return importFile(importer.Kubespray(), name, data, options)
}

func importFile(format importer.Format, name string, data []byte, options ImportOptions) (*Imported, error) {
	read := format.Read
	if read == nil {
		read = document.Read
	}
	root, fault := read(data)
	if fault != nil {
		return nil, unreadable(name, fault)
	}
	settings := importer.Options{
		NewCluster: options.NewCluster, DropNetworkPolicy: options.DropNetworkPolicy,
		MaxHosts: maxHosts, OwnedFlag: ownedFlag, ConfigKey: configKeyFor,
	}
	if !options.KubernetesVersion.IsZero() {
		settings.Version = options.KubernetesVersion.String()
	}
	file := source.Open(root)
	header := draft.Map(file.Root).Set("apiVersion", draft.Text(APIVersion, nil)).Set("kind", draft.Text(Kind, nil))
	cluster := format.Draft(file, header, settings)
	for len(file.Faults) == 0 {
		if trimDraft(cluster, format) {
			continue
		}
		imported := &Imported{File: cluster.Compact()}
		for _, note := range file.Notes() {
			imported.Notes = append(imported.Notes, Error{name, note.Line, note.Key, note.Message, note.Remedy})
		}
		return imported, nil
	}
	r := newReport(&sourceFile{label: name})
	for _, fault := range file.Faults {
		r.addAt(fault.Line, keyPath(fault.Key), fault.Message, fault.Remedy)
	}
	return nil, r.err()
}

// ConfigOfFlags gives, in JSON, the configuration that takes the place of the flags which a component would ignore
// beside its file, and names those.
func ConfigOfFlags(component ComponentName, flags map[string][]string) (config []byte, replaced []string) {
	for name := range flags {
		if _, isIgnored := configKeyFor(string(component), name); isIgnored {
			replaced = append(replaced, name)
		}
	}
	options := importer.Options{OwnedFlag: ownedFlag, ConfigKey: configKeyFor}
	// The importer writes only what can be read.
	config, _ = yaml.YAMLToJSON(importer.Configure(string(component), flags, options))
	return config, replaced
}

func ownedFlag(component, flag string) (remedy string, isOwned bool) {
	row, isOwned := findSetting(ComponentName(component), classOwned, flagSetting(flag))
	return row.remedy, isOwned
}

func configKeyFor(component, flag string) (key importer.ConfigKey, isIgnored bool) {
	row, isIgnored := findSetting(ComponentName(component), classIgnored, flagSetting(flag))
	if !isIgnored {
		return key, false
	}
	t := configType(ComponentName(component))
	for level := range strings.SplitSeq(string(row.instead), ".") {
		t = configKeys(t)[level]
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
	}
	return importer.ConfigKey{Path: string(row.instead), Kind: t.Kind()}, true
}

// trimDraft has Parse judge the draft, so that the importers repeat none of its rules, and reports whether it objected.
// What it refuses is dropped with a note if the cluster can do without, and is otherwise a fault of the source.
func trimDraft(cluster *draft.Node, format importer.Format) bool {
	text, lines := cluster.Spread()
	var problems Errors
	if _, err := Parse("", text); !errors.As(err, &problems) {
		return false
	}
	// Dropping a flood of values, a thousand at a time, would be neither quick nor a conversion.
	flood := len(problems) > maxErrors
	for _, problem := range problems[:min(len(problems), maxErrors)] {
		if problem.Key == "" {
			cluster.Origin().Refuse("as a cluster file, "+problem.Message, problem.Remedy)
			continue
		}
		node := lines[problem.Line]
		message, remedy := inSourceTerms(problem.Message, lines), problem.Remedy
		if message == missingKey {
			message = "it lacks the key " + problem.Key[strings.LastIndex(problem.Key, ".")+1:]
		}
		if dropped := node.Drop(); dropped != nil && !flood {
			dropped.Origin().Note(importer.NotCarried+", since "+message, remedy)
			continue
		}
		if problem.Key == "kubernetes.version" && node.Origin().Name() != importer.VersionOption {
			remedy += ", here or with " + importer.VersionOption
		}
		node.Origin().Refuse(message, strings.ReplaceAll(remedy, "internalAddress", format.InternalAddress))
	}
	return true
}

var (
	quotedText = regexp.MustCompile(`( on)? ?"(\\.|[^"\\])*"`)
	usedBefore = regexp.MustCompile(` is already used by .* on line (\d+)$`)
)

// inSourceTerms takes the draft's lines out of a message, and the quoted text too, which may be a misplaced secret.
func inSourceTerms(message string, lines []*draft.Node) string {
	if match := usedBefore.FindStringSubmatch(message); match != nil {
		line, _ := strconv.Atoi(match[1]) // Parse wrote the digits
		return "this repeats " + lines[line].Origin().Key()
	}
	if strings.HasPrefix(message, `"`) {
		message = "this" + message
	}
	return quotedText.ReplaceAllString(message, "")
}
