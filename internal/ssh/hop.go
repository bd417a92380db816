package ssh

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const systemKnownHosts = "/etc/ssh/ssh_known_hosts"

// hop is one SSH server, with all that the config file says about it.
type hop struct {
	// alias and writtenPort are as the user wrote them.
	alias, writtenPort string
	host, port, user   string
	hostKeyAlias       string
	identityFiles      []string
	certificateFiles   []string
	identitiesOnly     bool
	agentSocket        string
	// knownHostsFiles are the user's, and systemHostsFiles are only ever read.
	knownHostsFiles, systemHostsFiles []string
	bastion, forGit                   bool
}

func (h hop) trustedFiles() []string { return slices.Concat(h.knownHostsFiles, h.systemHostsFiles) }

func (h hop) address() string { return net.JoinHostPort(h.host, h.port) }

func (h hop) String() string { return h.user + "@" + h.address() }

// knownAs is the host:port under which known_hosts lists the server.
func (h hop) knownAs() string {
	if h.hostKeyAlias != "" {
		return net.JoinHostPort(strings.ToLower(h.hostKeyAlias), "22")
	}
	return strings.ToLower(h.address())
}

// knownWithoutPort finds authorities: as for OpenSSH, one for *.example.com holds on every port.
func (h hop) knownWithoutPort() string {
	return net.JoinHostPort(strings.ToLower(cmp.Or(h.hostKeyAlias, h.host)), "22")
}

// tokens expands those of ssh_config(5) that every setting takes, and more in pairs.
func (h hop) tokens(more ...string) *strings.Replacer {
	return strings.NewReplacer(append(more, "%%", "%", "%h", h.host, "%n", h.alias, "%p", h.port, "%r", h.user)...)
}

// endpoint is a server before the config file is applied.
type endpoint struct {
	alias, port, user string
	// fallbackUser applies when neither the endpoint nor the config file names one.
	fallbackUser string
}

func (p *Pool) resolve(end endpoint) (hop, settings, error) {
	config, err := p.config.lookup(end.alias)
	if err != nil {
		return hop{}, nil, err
	}
	local := localUser()
	h := hop{
		alias:       end.alias,
		writtenPort: end.port,
		forGit:      p.forGit,
		host: cmp.Or(strings.NewReplacer("%%", "%", "%h", end.alias).Replace(config.first("hostname")),
			end.alias),
		port:           cmp.Or(end.port, config.first("port"), "22"),
		user:           cmp.Or(end.user, config.first("user"), end.fallbackUser, local),
		hostKeyAlias:   config.first("hostkeyalias"),
		identitiesOnly: slices.Contains([]string{"yes", "true"}, strings.ToLower(config.first("identitiesonly"))),
	}
	if port, err := strconv.ParseUint(h.port, 10, 16); err != nil || port == 0 {
		return hop{}, nil, fmt.Errorf("the SSH port of %s is %q; use a number from 1 to 65535", h.alias, h.port)
	}
	// These would be patterns or new fields in known_hosts.
	if h.host == "" || strings.ContainsAny(h.host+h.hostKeyAlias, " \t\r\n,*?!|#@") {
		return hop{}, nil, fmt.Errorf("%q is not a host name or an IP address", h.host)
	}
	if p.forGit {
		h.user = cmp.Or(h.user, "git")
	}
	if h.user == "" {
		return hop{}, nil, fmt.Errorf("no SSH user is known for %s; set ssh.user in the cluster file", h.alias)
	}

	home := p.config.home
	tokens := h.tokens("%d", home, "%u", local, "%i", strconv.Itoa(os.Getuid()), "%k", cmp.Or(h.hostKeyAlias, h.alias))
	paths := func(values []string) (expanded []string) {
		for _, value := range values {
			if value != "none" && value != os.DevNull {
				expanded = append(expanded, expandHome(expandVariables(tokens.Replace(value)), home))
			}
		}
		return expanded
	}
	h.identityFiles = paths(config["identityfile"])
	h.certificateFiles = paths(config["certificatefile"])
	h.knownHostsFiles = paths(config["userknownhostsfile"])
	h.systemHostsFiles = []string{systemKnownHosts}
	if named := config["globalknownhostsfile"]; named != nil {
		h.systemHostsFiles = paths(named)
	}
	h.agentSocket = agentSocket(config, p.options.AgentSocket)
	if h.agentSocket != p.options.AgentSocket {
		h.agentSocket = expandHome(tokens.Replace(h.agentSocket), home)
	}
	if p.options.KnownHostsFile != "" {
		h.knownHostsFiles, h.systemHostsFiles = []string{expandHome(p.options.KnownHostsFile, home)}, nil
	}
	if len(h.knownHostsFiles) == 0 {
		if home == "" {
			return hop{}, nil, fmt.Errorf(
				"%w: there is no home directory to hold known_hosts; name a file with --known-hosts", ErrHostKey)
		}
		h.knownHostsFiles = []string{filepath.Join(home, ".ssh", "known_hosts")}
	}
	return h, config, nil
}

// agentSocket applies IdentityAgent, by which password managers and hardware tokens are set up.
func agentSocket(config settings, usual string) string {
	switch value := config.first("identityagent"); value {
	case "", "SSH_AUTH_SOCK":
		return usual
	case "none":
		return ""
	default:
		return os.ExpandEnv(value)
	}
}

func localUser() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return os.Getenv("USER")
}
