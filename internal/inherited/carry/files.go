package carry

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/spec"
)

// movedDir takes the files that cannot stay where they are.
const movedDir = "/etc/kubernetes/files"

// sharedDir matches the directories whose files others read or replace. Keelson's would be for root alone.
var sharedDir = regexp.MustCompile(`^/(etc/(kubernetes/(ssl|manifests)|ssl|pki|ca-certificates|letsencrypt)|usr|run)/`)

// placeOf is where the cluster file puts a file. Those that move keep their places beside each other.
func (c *carrier) placeOf(file string) string {
	_, refused := c.cluster.Objection(spec.ComponentAPIServer, spec.Component{Files: []spec.File{{Path: file}}})
	if isSystemBundle(file) || !refused && !sharedDir.MatchString(file) {
		return file
	}
	return path.Join(movedDir, strings.TrimPrefix(file, "/etc/kubernetes/"))
}

// carryFile adds a file, and those that it names, to a component's settings. It returns one that was not read.
func (c *carrier) carryFile(host inherited.Host, s source, file string, values map[Name]string) (missing string) {
	place := c.placeOf(file)
	content, read := s.files[file]
	switch {
	case isSystemBundle(file) || values[Name(place)] != "":
		return ""
	case !read:
		return file
	}
	fetch := "sudo cat " + quote.Shell(host.Components[s.component].OnHost(file))
	references := inherited.References(file, content)
	for _, reference := range references {
		moved := c.placeOf(reference.Path)
		edit := " | sed " + quote.Shell(`s|\([ "']\)`+reference.Written+`|\1`+moved+"|")
		if inherited.Resolve(place, reference.Written) != moved && !strings.Contains(fetch, edit) {
			written := regexp.MustCompile(`([ "'])` + regexp.QuoteMeta(reference.Written))
			content = written.ReplaceAll(content, []byte("${1}"+moved))
			fetch += edit
		}
	}
	carried := spec.File{Path: place, Content: cmp.Or(strings.ReplaceAll(string(content), "\r\n", "\n"), "\n")}
	if !isPublic(content) {
		carried = spec.File{Path: place, FromEnv: c.secret(path.Base(file), content, host, fetch)}
	}
	values[Name(place)] = encode(carried)
	for _, reference := range references {
		missing = cmp.Or(missing, c.carryFile(host, s, reference.Path, values))
	}
	return missing
}

// publicKinds are those of configuration files that have no place for a secret.
var publicKinds = []string{
	"Policy", "AdmissionConfiguration", "PodSecurityConfiguration", "Configuration", "ResourceQuotaConfiguration",
	"WebhookAdmissionConfiguration", "WebhookAdmission", "AuthenticationConfiguration", "AuthorizationConfiguration",
	"TracingConfiguration", "EgressSelectorConfiguration",
}

var onlyCertificates = regexp.MustCompile(
	`^(\s*-----BEGIN (CERTIFICATE|PUBLIC KEY|X509 CRL)-----[\s\w+/=]+-----END [A-Z0-9 ]+-----)+\s*$`)

// isPublic is true only of what is known to be fit for git. A kubeconfig never is: even its URL may be a secret.
func isPublic(content inherited.Content) bool {
	text := strings.ReplaceAll(string(content), "\r\n", "\n")
	var header struct{ Kind string }
	known := yaml.Unmarshal(content, &header) == nil && slices.Contains(publicKinds, header.Kind)
	return onlyCertificates.MatchString(text) || known && spec.FitsEnvironment(text) && !secretText.MatchString(text)
}

// Secret is a file or a variable of a host that stays out of the cluster file, which reads it from the environment.
type Secret struct {
	Variable string `json:"variable"`
	// Command prints its value, when it is run where Keelson is.
	Command string `json:"command"`
	value   inherited.Content
}

// Format implements fmt.Formatter, since a field that is not exported would print as it is.
func (s Secret) Format(out fmt.State, _ rune) {
	fmt.Fprintf(out, `export %s="$(%s)"`, s.Variable, s.Command)
}

func (c *carrier) secretVariable(host inherited.Host, name spec.ComponentName, variable string) string {
	process := host.Components[name]
	fetch := fmt.Sprintf(`sudo cat /proc/%d/environ | tr "\0" "\n" | sed -n %s`,
		process.PID, quote.Shell("s/^"+variable+"=//p"))
	return c.secret(variable, process.Env[variable], host, fetch)
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// secret names the variable for a value, which fetch prints on the host. Hosts with the same value share it.
func (c *carrier) secret(name string, value inherited.Content, host inherited.Host, fetch string) string {
	base := spec.SecretPrefix + strings.Trim(notInVariable.ReplaceAllString(strings.ToUpper(name), "_"), "_")
	variable := base
	for n := 2; ; n++ {
		i := slices.IndexFunc(c.secrets, func(s Secret) bool { return s.Variable == variable })
		if i < 0 {
			c.secrets = append(c.secrets, Secret{variable, sshTo(host.Entry) + " " + quote.Shell(fetch), value})
		}
		if i < 0 || bytes.Equal(c.secrets[i].value, value) {
			return variable
		}
		variable = base + "_" + strconv.Itoa(n)
	}
}

func sshTo(entry spec.Host) string {
	command := "ssh"
	if entry.SSH.Bastion != "" {
		command += " -J " + quote.Shell(entry.SSH.Bastion)
	}
	if entry.SSH.Port != 0 {
		command += " -p " + strconv.Itoa(entry.SSH.Port)
	}
	return command + " " + quote.Shell(strings.TrimPrefix(entry.SSH.User+"@"+entry.Address, "@"))
}
