package facts

import (
	"fmt"
	"net/netip"
	"regexp"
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
	// Routes is the main table, without Keelson's own routes and the default route.
	Routes []Route
}

// Disk is a file system. Sizes are in bytes.
type Disk struct {
	// ID is the same for directories that share the file system.
	ID string
	// Free includes the part that is reserved for root, and Available does not.
	Size, Free, Available uint64
}

// Listener is a TCP socket that accepts IPv4 connections.
type Listener struct {
	At      netip.AddrPort
	Program string
}

// Route is an IPv4 route. Via is zero for a network that the machine is on.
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
			f.Disks["/"+directory] = Disk{disk.ID, disk.Size * block, disk.Free * block, disk.Available * block}
		}
	case "listener":
		f.readListener(rest)
	case "other-route":
		f.readRoute(strings.Fields(rest))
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
			if !strings.Contains(word, "/") {
				word += "/32"
			}
			route.To, _ = netip.ParsePrefix(word)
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
	}
}
