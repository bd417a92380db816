package inherited

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"keelson.dev/keelson/spec"
)

const containerdConfig = "/etc/containerd/config.toml"

// errDamaged quotes nothing of the report, which holds keys.
var errDamaged = errors.New("its report is damaged or cut short")

// Reading makes a Host of the host script's reports: first that of its processes, and then those of the files that
// they name, which may name more.
type Reading struct {
	host   Host
	traces []string
	asked  map[string]bool
}

// FileRef is a file, or a directory of files, as a process sees it.
type FileRef struct {
	PID  int
	Path string
}

// NewReading starts on the host that the entry reaches.
func NewReading(entry spec.Host) *Reading {
	return &Reading{
		host:  Host{Entry: entry, Components: map[spec.ComponentName]Component{}, Files: map[string]Content{}},
		asked: map[string]bool{},
	}
}

// Add takes a report. Each of its lines is a word, and then fields in base64.
func (r *Reading) Add(report string) error {
	body, whole := strings.CutSuffix("\n"+report, "\nend\n")
	if !whole {
		return errDamaged
	}
	for line := range strings.Lines(body) {
		words := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		fields := make([]string, max(len(words), processFields))
		for i, word := range words[1:] {
			decoded, err := base64.StdEncoding.DecodeString(word)
			if err != nil {
				return errDamaged
			}
			fields[i] = string(decoded)
		}
		r.note(words[0], fields)
	}
	return nil
}

func (r *Reading) note(kind string, fields []string) {
	host := &r.host
	switch kind {
	case "hostname":
		host.Hostname = fields[0]
	case "address":
		if address, err := netip.ParseAddr(fields[0]); err == nil {
			host.Addresses = append(host.Addresses, address)
		}
	case "marked":
		host.Marked = true
	case "cgroups":
		host.CgroupDriver = fields[0]
	case "timer":
		host.Timers = append(host.Timers, fields[0])
	case "lacks":
		host.Docker.MissingHelpers = append(host.Docker.MissingHelpers, fields[0])
	case "hidden":
		host.Docker.HiddenFiles = append(host.Docker.HiddenFiles, fields[0])
	case "docker-selinux":
		host.Docker.SELinux = true
	case "trace":
		r.traces = append(r.traces, fields[0])
	case "file":
		host.Files[fields[0]] = Content(fields[1])
	case "process":
		name := spec.ComponentName(fields[0])
		if host.Runs(name) {
			host.Repeated = append(host.Repeated, name)
		} else {
			host.Components[name] = processOf(fields)
		}
	}
}

// A process is reported with its name, PID, form, unit, command line, environment, and Docker's description.
const processFields = 7

func processOf(fields []string) Component {
	process := Component{
		Form: Form(fields[2]), Source: fields[3], Env: map[string]Content{},
		Flags: ParseFlags(strings.Split(strings.TrimSuffix(fields[4], "\x00"), "\x00")),
	}
	process.PID, _ = strconv.Atoi(fields[1])
	for variable := range strings.SplitSeq(fields[5], "\x00") {
		if name, value, found := strings.Cut(variable, "="); found && !ambient.MatchString(name) {
			process.Env[name] = Content(value)
		}
	}
	var container struct {
		Name   string
		Config struct{ Image string }
		Mounts []struct{ Source, Destination string }
	}
	if json.Unmarshal([]byte(fields[6]), &container) == nil {
		process.Source, process.Image = strings.TrimPrefix(container.Name, "/"), container.Config.Image
		process.Mounts = map[string]string{}
		for _, mount := range container.Mounts {
			process.Mounts[path.Clean(mount.Destination)] = path.Clean(mount.Source)
		}
	}
	if fields[0] == string(spec.ComponentEtcd) {
		process.foldVariables()
	}
	return process
}

// ambient matches the variables that systemd, a runtime or the kubelet gives to any process, and those from which
// installers put a command line together.
var ambient = regexp.MustCompile(`^(PATH|HOME|HOSTNAME|LANG|LANGUAGE|LC_\w+|USER|LOGNAME|SHELL|SHLVL|TERM|PWD|` +
	`OLDPWD|_|container\w*|INVOCATION_ID|JOURNAL_STREAM|NOTIFY_SOCKET|(SYSTEMD|MEMORY_PRESSURE|WATCHDOG|LISTEN)_\w+|` +
	`\w+_DIRECTORY|(KUBELET|ETCDCTL|RKE)_\w+|KUBE_(LOGTOSTDERR|LOG_LEVEL|API_SERVER|ALLOW_PRIV)|` +
	`DOCKER_(SOCKET|API_VERSION)|DAEMON_ARGS|\w+_SERVICE_(HOST|PORT)\w*|\w+_PORT(_\d+_\w+)?)$`)

// foldVariables makes flags of the variables that etcd reads as flags.
func (c *Component) foldVariables() {
	for name, value := range c.Env {
		setting, isFlag := strings.CutPrefix(name, "ETCD_")
		if !isFlag {
			continue
		}
		delete(c.Env, name)
		flag := strings.ReplaceAll(strings.ToLower(setting), "_", "-")
		if c.Flags[flag] == nil && len(value) > 0 && flag != "unsupported-arch" && flag != "version" {
			c.Flags[flag] = []string{string(value)}
		}
	}
}

// Wanted lists the files that are yet to be asked for. It is empty once the reading is complete.
func (r *Reading) Wanted() (wanted []FileRef) {
	for _, name := range slices.Sorted(maps.Keys(r.host.Components)) {
		for _, file := range r.host.filesOf(name) {
			if path.IsAbs(file) && !r.asked[file] {
				r.asked[file] = true
				wanted = append(wanted, FileRef{r.host.Components[name].PID, file})
			}
		}
	}
	return wanted
}

// filesOf leaves out the keys of leaf certificates, which Keelson replaces.
func (h Host) filesOf(name spec.ComponentName) []string {
	flags := h.Components[name].Flags
	var files []string
	for _, flag := range slices.Sorted(maps.Keys(flags)) {
		if spec.Owns(name, "--"+flag) || slices.Contains(ownCredentials, flag) {
			continue
		}
		for _, value := range flags[flag] {
			files = append(files, Inputs(flag, value)...)
		}
	}
	for i := 0; i < len(files); i++ {
		for _, reference := range References(files[i], h.Files[files[i]]) {
			if !slices.Contains(files, reference.Path) {
				files = append(files, reference.Path)
			}
		}
	}
	if name == spec.ComponentKubelet {
		kubelet := KubeletOf(flags, h.Config(name))
		files = append(files, flags.Get("config-dir"), kubelet.StaticPodPath, kubelet.Authentication.X509.ClientCAFile,
			containerdConfig, selinuxMode)
	}
	return slices.Concat(files, h.keyFiles(name), []string{flags.Get("config")})
}

var ownCredentials = []string{"proxy-client-key-file", "authentication-kubeconfig", "authorization-kubeconfig"}

var (
	sandboxImage = regexp.MustCompile(`(?m)^\s*(?:sandbox_image|(?:pinned_images\.)?sandbox)\s*=\s*["']([^"'\s]+)`)
	imageVersion = regexp.MustCompile(`:v?(\d+\.\d+\.\d+)[^/]*$`)
)

// VersionOf reads the release in an image's tag. It is zero if the tag names none.
func VersionOf(image string) (version spec.Version) {
	if match := imageVersion.FindStringSubmatch(image); match != nil {
		version, _ = spec.ParseVersion(match[1])
	}
	return version
}

// Host is the outcome.
func (r *Reading) Host() Host {
	host := r.host
	host.StaticPodDir = KubeletOf(host.Components[spec.ComponentKubelet].Flags, host.Config(spec.ComponentKubelet)).
		StaticPodPath
	host.matchManifests()
	for name, component := range host.Components {
		component.Version = VersionOf(component.Image)
		host.Components[name] = component
	}
	if match := sandboxImage.FindSubmatch(host.Files[containerdConfig]); match != nil {
		host.SandboxImage = string(match[1])
	}
	authority := cmp.Or(host.Components[spec.ComponentKubelet].Flags.Get("client-ca-file"),
		host.Components[spec.ComponentEtcd].Flags.Get("trusted-ca-file"))
	switch {
	case len(host.Components) == 0:
	case authority == "/etc/kubernetes/ssl/kube-ca.pem":
		host.Installer = RKE
	case slices.Contains(r.traces, string(Kubespray)):
		host.Installer = Kubespray
	default:
		host.Installer = Kubeadm
	}
	return host
}
