package facts

import (
	"encoding/base64"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Fitness is what only the preflight checks need to know of a machine.
type Fitness struct {
	// Clock is the machine's time during the probe, and Skew how far it is ahead of Keelson's at the least.
	Clock time.Time
	Skew  time.Duration
	// Memory is in bytes: the machine's, or its container's limit.
	Memory uint64
	// CgroupVersion is 1 or 2, and Controllers are the ones that can be used.
	CgroupVersion int
	Controllers   []string
	// Disks holds the file system that each directory is on, or would be made on.
	Disks     map[string]Disk
	Listeners []Listener
	// Routes and RoutesIPv6 are the main tables, without Keelson's own routes and the default route.
	Routes, RoutesIPv6 []Route
	// OtherSegments are the networks that it is on by the routes of other tables.
	OtherSegments []netip.Prefix
	// CNIConfigs are the paths of the networks that containerd chooses from.
	CNIConfigs []string
	// OldPlugins are CNI plugins that stand where Keelson's would go, and cannot read its network.
	OldPlugins []string
	// Nameservers are those that the kubelet would hand to CoreDNS.
	Nameservers []netip.Addr
	// NoNameserver is set where that file has none, and NoResolvConf too where it is missing.
	NoNameserver, NoResolvConf bool
	Firewalls                  []Firewall
	// ContainerdLink is where containerd's configuration file points, if it is a link.
	ContainerdLink    string
	ContainerdImports []ConfigFile
	// ContainerdReads is the file that containerd's unit gives it, if that is not the usual one.
	ContainerdReads string
	// DisabledModules are those that modprobe has been told not to load.
	DisabledModules []string
	Overrides       []Override
}

// Override is a file that systemd lays over a unit.
type Override struct {
	Kind       OverrideKind
	Unit, Path string
}

// EveryService is the Unit of a drop-in that all services get.
const EveryService = "service"

// OverrideKind says what an Override does.
type OverrideKind string

// The kinds.
const (
	ReplacesUnit OverrideKind = "unit"
	SetsCommand  OverrideKind = "command"
	SetsProxy    OverrideKind = "proxy"
	// HidesMounts gives the unit a mount namespace of its own.
	HidesMounts OverrideKind = "mounts"
)

// Firewall is a program that manages a host's packet filter.
type Firewall string

// The firewalls that the probe knows.
const (
	Firewalld Firewall = "firewalld"
	UFW       Firewall = "ufw"
)

// ConfigFile is a file of the host's own.
type ConfigFile struct {
	Path    string
	Content []byte
}

// Disk is a file system. Sizes are in bytes.
type Disk struct {
	// ID is the same for directories that share the file system.
	ID string
	// Free includes the part that is reserved for root, and Available does not.
	Size, Free, Available uint64
	// Inodes is zero where the file system makes them as it goes.
	Inodes, FreeInodes uint64
	ReadOnly, NoExec   bool
}

// Listener is a TCP socket that accepts IPv4 connections.
type Listener struct {
	At      netip.AddrPort
	Program string
}

// Route is a route of either family. Via is zero for a network that the machine is on.
type Route struct {
	To     netip.Prefix
	Via    netip.Addr
	Device string
}

var programPattern = regexp.MustCompile(`users:\(\("([^"]+)"`)

// read takes one of the probe's lines, and passes over what it does not understand.
func (f *Fitness) read(kind, rest string) {
	switch kind {
	case "clock":
		if seconds, err := strconv.ParseInt(rest, 10, 64); err == nil {
			f.Clock = time.Unix(seconds, 0).UTC()
		}
	case "memory":
		if size, err := strconv.ParseUint(rest, 10, 64); err == nil && (f.Memory == 0 || size < f.Memory) {
			f.Memory = size
		}
	case "cgroups":
		version, controllers, _ := strings.Cut(rest, " ")
		f.CgroupVersion, _ = strconv.Atoi(version)
		f.Controllers = strings.Fields(controllers)
	case "disk":
		var disk Disk
		var block uint64
		_, err := fmt.Sscan(rest, &disk.ID, &block, &disk.Size, &disk.Free, &disk.Available)
		if _, directory, found := strings.Cut(rest, " /"); err == nil && found && disk.Size > 0 {
			f.Disks["/"+directory] = Disk{
				ID: disk.ID, Size: disk.Size * block, Free: disk.Free * block, Available: disk.Available * block,
			}
		}
	case "mount":
		f.readMount(rest)
	case "cni-config":
		f.CNIConfigs = append(f.CNIConfigs, rest)
	case "old-plugin":
		f.OldPlugins = append(f.OldPlugins, rest)
	case "nameserver":
		if address, err := netip.ParseAddr(rest); err == nil {
			f.Nameservers = append(f.Nameservers, address)
		}
	case "no-nameserver":
		f.NoNameserver = true
	case "no-resolv-conf":
		f.NoResolvConf = true
	case "firewall":
		f.Firewalls = append(f.Firewalls, Firewall(rest))
	case "containerd-link":
		f.ContainerdLink = rest
	case "containerd-import":
		encoded, path, _ := strings.Cut(rest, " ")
		known := slices.ContainsFunc(f.ContainerdImports, func(file ConfigFile) bool { return file.Path == path })
		if content, err := base64.StdEncoding.DecodeString(encoded); err == nil && !known {
			f.ContainerdImports = append(f.ContainerdImports, ConfigFile{path, content})
		}
	case "containerd-reads":
		f.ContainerdReads = rest
	case "disabled-module":
		f.DisabledModules = append(f.DisabledModules, rest)
	case "override":
		if words := strings.SplitN(rest, " ", 3); len(words) == 3 {
			f.Overrides = append(f.Overrides, Override{OverrideKind(words[0]), words[1], words[2]})
		}
	case "listener":
		f.readListener(rest)
	case "other-segment":
		if prefix, err := netip.ParsePrefix(rest); err == nil {
			f.OtherSegments = append(f.OtherSegments, prefix)
		}
	case "other-route":
		f.readRoute(strings.Fields(rest))
	}
}

// readMount adds to the disk of the line before.
func (f *Fitness) readMount(line string) {
	_, directory, _ := strings.Cut(line, " /")
	disk, known := f.Disks["/"+directory]
	var options string
	if _, err := fmt.Sscan(line, &disk.Inodes, &disk.FreeInodes, &options); err == nil && known {
		list := strings.Split(options, ",")
		disk.ReadOnly, disk.NoExec = slices.Contains(list, "ro"), slices.Contains(list, "noexec")
		f.Disks["/"+directory] = disk
	}
}

// readListener reads a line of ss, which writes * for a socket of both families.
func (f *Fitness) readListener(line string) {
	fields := strings.Fields(line)
	if len(fields) < 4 {
		return
	}
	colon := strings.LastIndex(fields[3], ":")
	host, _, _ := strings.Cut(fields[3][:max(colon, 0)], "%")
	address, err := netip.ParseAddr(strings.Replace(strings.Trim(host, "[]"), "*", "0.0.0.0", 1))
	port, portErr := strconv.ParseUint(fields[3][colon+1:], 10, 16)
	if err != nil || portErr != nil || !address.Unmap().Is4() {
		return
	}
	listener := Listener{At: netip.AddrPortFrom(address.Unmap(), uint16(port))}
	if match := programPattern.FindStringSubmatch(line); match != nil {
		listener.Program = match[1]
	}
	f.Listeners = append(f.Listeners, listener)
}

// readRoute reads a line of ip route, where a type such as blackhole may come first.
func (f *Fitness) readRoute(words []string) {
	var route Route
	for i, word := range words {
		if i < 2 && !route.To.IsValid() {
			route.To, _ = netip.ParsePrefix(word)
			if single, err := netip.ParseAddr(word); err == nil {
				route.To = netip.PrefixFrom(single, single.BitLen())
			}
			continue
		}
		switch words[i-1] {
		case "via":
			route.Via, _ = netip.ParseAddr(word)
		case "dev":
			route.Device = word
		}
	}
	if route.To.Addr().Is4() {
		f.Routes = append(f.Routes, route)
	} else if route.To.IsValid() {
		f.RoutesIPv6 = append(f.RoutesIPv6, route)
	}
}
