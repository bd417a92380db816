package component

import (
	"bytes"
	"embed"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/spec"
)

//go:embed templates
var templateFiles embed.FS

var templates = sync.OnceValue(func() *template.Template {
	functions := template.FuncMap{"shell": quote.Shell, "unit": quote.Unit, "json": quote.JSON}
	return template.Must(template.New("").Funcs(functions).Option("missingkey=error").ParseFS(templateFiles,
		"templates/*"))
})

// render panics only on a mistake in a template, which the golden tests find.
func render[Data any](name string, data Data) []byte {
	text := bytes.NewBuffer(make([]byte, 0, 512))
	if err := templates().ExecuteTemplate(text, name, data); err != nil {
		panic(err)
	}
	return text.Bytes()
}

// service is a unit that runs one program.
type service struct {
	Description string
	Program     string
	Args        []string
	// Unit and Service are further lines of those sections.
	Unit, Service []string
	Restricted    bool
	// Critical services are the last that the kernel kills for memory.
	Critical bool
	// InheritsProxy leaves it the HTTP proxy that systemd may give every unit. The others speak to the cluster's hosts.
	InheritsProxy bool
	// EnvFile holds the cluster file's variables.
	EnvFile string
	// StopSeconds, if set, is how long it may take to stop before it is killed.
	StopSeconds int
}

func (s service) file(name Name, machine Machine) File {
	s.Restricted = machine.System.Restricted
	return publicFile(UnitDir+"/"+name.Unit(), render("daemon.service", s))
}

// unit is the file of a component that the cluster file can adjust.
func (l *Layout) unit(name Name, machine Machine, s service) File {
	s.EnvFile = l.envFileOf(name, machine)
	file := s.file(name, machine)
	if l.hardened() {
		return privateFile(file.Path, file.Content)
	}
	return file
}

// flags are a program's arguments by name.
type flags map[string]string

// with lays the file's extra arguments over these, and gives them in a fixed order.
func (f flags) with(component Name, custom spec.Component) []string {
	all := custom.Flags(spec.ComponentName(component), f)
	args := make([]string, 0, len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		for _, value := range all[name] {
			args = append(args, "--"+name+"="+value)
		}
	}
	return args
}

// textOf is the value of a flag, or else of the setting that it outranks.
func textOf(custom spec.Component, flag, setting string) string {
	if values := custom.ExtraArgs[flag]; len(values) > 0 {
		return values[len(values)-1]
	}
	var text string
	if json.Unmarshal(custom.Config[setting], &text) != nil {
		return string(custom.Config[setting])
	}
	return text
}

// portOf is the port at the end of a flag or a setting that the file may have changed.
func portOf(custom spec.Component, flag, setting string, standard int) int {
	text := textOf(custom, flag, setting)
	if port, err := strconv.Atoi(text[strings.LastIndex(text, ":")+1:]); err == nil {
		return port
	}
	return standard
}

// withConfig merges the file's settings into a configuration in JSON, which
// every Kubernetes component reads as the YAML that it also is.
func withConfig(base []byte, custom spec.Component) []byte {
	if len(custom.Config) == 0 {
		return base
	}
	// Parse has made sure that the settings are JSON.
	overlay, _ := json.Marshal(custom.Config)
	var text bytes.Buffer
	_ = json.Indent(&text, mergeJSON(base, overlay), "", "  ")
	return []byte(quote.ForYAML(text.String()) + "\n")
}

func mergeJSON(base, overlay json.RawMessage) json.RawMessage {
	var under, over map[string]json.RawMessage
	if json.Unmarshal(base, &under) != nil || json.Unmarshal(overlay, &over) != nil || under == nil || over == nil {
		return overlay
	}
	for key, value := range over {
		under[key] = mergeJSON(under[key], value)
	}
	merged, _ := json.Marshal(under)
	return merged
}

// kubeconfig names its credentials by path, so that it stays the same when they are renewed.
func (l *Layout) kubeconfig(name Name, port int, leaf Leaf) File {
	serverName := ""
	// Another installer's API servers may lack 127.0.0.1. This ends with their CA, whose going restarts all anyway.
	if l.Keys.Rings[pki.KubernetesCA].TrustsInherited() {
		serverName = APIServerName
	}
	return privateFile(KubernetesDir+"/"+strings.TrimPrefix(string(name), "kube-")+".conf",
		render("kubeconfig.yaml", struct {
			Port       int
			ServerName string
			Leaf       Leaf
		}{port, serverName, leaf}))
}
