package lab

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"strconv"
)

// Gateway is the address at which hosts reach the program that runs the lab.
const Gateway = "10.77.0.1"

const segmentBits = "16"

// A segment is a bridge. The lab's own network namespace routes between them.
type segment byte

// The segments are 10.77.0.0/16 and 10.78.0.0/16, clear of the usual pod and Service CIDRs.
const firstSegment, secondSegment segment = 0, 1

func (n segment) bridge() string { return "lab" + strconv.Itoa(int(n)) }

func (n segment) address(s slot) netip.Addr {
	return netip.AddrFrom4([4]byte{10, 77 + byte(n), byte(s >> 8), byte(s)})
}

func (n segment) gateway() string { return n.address(1).String() }

//go:embed scripts/faults.nft
var faultRules string

// A slot stands for one address, and names the host that first had it.
type slot uint16

const firstSlot, lastSlot slot = 11, 0xfffe

func (s slot) address() netip.Addr { return firstSegment.address(s) }

// mac lasts across power cycles, so that neighbours' ARP entries stay true.
func (s slot) mac() string { return fmt.Sprintf("02:00:0a:4d:%02x:%02x", byte(s>>8), byte(s)) }

// id names the host's container, its directory and its port on the bridge.
func (s slot) id() string { return "host" + strconv.Itoa(int(s)) }

// claimSlot makes a slot's directory, which reserves it against every process
// until the lab ends.
func (c cache) claimSlot() (slot, error) {
	for s := firstSlot; s <= lastSlot; s++ {
		if err := os.Mkdir(c.run("hosts", s.id()), 0o700); !errors.Is(err, fs.ErrExist) {
			return s, err
		}
	}
	return 0, errors.New("the lab has used all its addresses: start a new one")
}

// createSegment sets up the lab's own network namespace.
func createSegment(ctx context.Context) error {
	orders := "link set lo up\n"
	for _, n := range []segment{firstSegment, secondSegment} {
		orders += "link add " + n.bridge() + " address " + slot(1).mac() + " type bridge\n" +
			"address add " + n.gateway() + "/" + segmentBits + " dev " + n.bridge() + "\n" +
			"address add " + n.gatewayIPv6() + "/64 dev " + n.bridge() + " nodad\n" +
			"link set " + n.bridge() + " up\n"
	}
	if err := feed(ctx, orders, "ip", "-batch", "-"); err != nil {
		return fmt.Errorf("make the lab's bridge: %w", err)
	}
	// A router with no route answers "unreachable", so that an image pull
	// fails at once. The setting belongs to this namespace alone.
	for _, key := range []string{"ipv4/ip_forward", "ipv6/conf/all/forwarding"} {
		if err := os.WriteFile("/proc/sys/net/"+key, []byte("1"), 0o644); err != nil {
			return err
		}
	}
	if err := feed(ctx, faultRules, "nft", "-f", "-"); err != nil {
		return fmt.Errorf("make the lab's filter, which needs nftables' bridge family in the kernel: %w", err)
	}
	return nil
}

// plugIn gives the host a new network namespace, so that no route or firewall
// rule outlasts a boot, and connects it to the bridge.
func (h *Host) plugIn(ctx context.Context) error {
	namespace := h.path("netns")
	if err := os.WriteFile(namespace, nil, 0o600); err != nil {
		return err
	}
	if err := execute(ctx, "unshare", "--net="+namespace, "ip", "link", "set", "lo", "up"); err != nil {
		return err
	}
	mtu := strconv.Itoa(cmp.Or(h.mtu, 1500))
	err := execute(ctx, "ip", "link", "add", h.slot.id(), "up", "mtu", mtu, "master", h.segment.bridge(),
		"type", "veth",
		"peer", "name", "eth0", "mtu", mtu, "address", h.slot.mac(), "netns", namespace)
	if err != nil {
		return err
	}
	return h.configureAddress(ctx)
}

func (h *Host) configureAddress(ctx context.Context) error {
	orders := "address flush dev eth0 scope global\n" +
		"address add " + h.Address.String() + "/" + segmentBits + " dev eth0\n" +
		"link set eth0 up\n" +
		"route replace default via " + h.segment.gateway() + "\n" +
		"address add " + h.AddressIPv6().String() + "/64 dev eth0 nodad\n" +
		"route replace ::/0 via " + h.segment.gatewayIPv6() + "\n"
	if err := feed(ctx, orders, "nsenter", "--net="+h.path("netns"), "ip", "-batch", "-"); err != nil {
		return err
	}
	return h.forgetNeighbour(ctx)
}

// forgetNeighbour drops a failed ARP look-up, which would fail the next dial too.
func (h *Host) forgetNeighbour(ctx context.Context) error {
	return execute(ctx, "ip", "neighbour", "flush", "to", h.Address.String(), "dev", h.segment.bridge())
}

// unplug undoes as much of plugIn as was done.
func (h *Host) unplug(ctx context.Context) error {
	if execute(ctx, "ip", "link", "show", h.slot.id()) == nil {
		if err := execute(ctx, "ip", "link", "delete", h.slot.id()); err != nil {
			return err
		}
	}
	return removeMountPoint(h.path("netns"))
}

// CutOff silently drops all traffic to and from the host, which keeps running.
// It lasts across power cycles, until Reconnect.
func (h *Host) CutOff(ctx context.Context) error {
	return h.do("cut off", func() error { return setFault(ctx, "cut", h.slot.id(), true) })
}

// Reconnect undoes CutOff.
func (h *Host) Reconnect(ctx context.Context) error {
	return h.do("reconnect", func() error {
		if err := setFault(ctx, "cut", h.slot.id(), false); err != nil {
			return err
		}
		return h.forgetNeighbour(ctx)
	})
}

// BlockPort silently drops TCP and UDP from outside the host to one of its
// ports, on open connections too. It lasts across power cycles, until UnblockPort.
func (h *Host) BlockPort(ctx context.Context, port int) error {
	return h.do("block a port", func() error { return setFault(ctx, "blocked", h.portElement(port), true) })
}

// UnblockPort undoes BlockPort.
func (h *Host) UnblockPort(ctx context.Context, port int) error {
	return h.do("unblock a port", func() error { return setFault(ctx, "blocked", h.portElement(port), false) })
}

func (h *Host) portElement(port int) string { return h.slot.id() + " . " + strconv.Itoa(port) }

func setFault(ctx context.Context, set, element string, on bool) error {
	target := " element bridge lab " + set + " { " + element + " }\n"
	// Adding first, in the same transaction, makes it harmless to delete twice.
	orders := "add" + target
	if !on {
		orders += "delete" + target
	}
	return feed(ctx, orders, "nft", "-f", "-")
}

// DropPackets makes the network lose what an nftables expression matches, on its way from one host to another.
func (l *Lab) DropPackets(ctx context.Context, match string) error {
	return feed(ctx, "add rule bridge lab between_hosts "+match+" drop\n", "nft", "-f", "-")
}

// FilterSources makes the network drop packets whose source is no host's address, as clouds do.
func (l *Lab) FilterSources(ctx context.Context) error {
	return errors.Join(l.DropPackets(ctx, "ip saddr != { 10.77.0.0/16, 10.78.0.0/16 }"), l.FilterSourcesIPv6(ctx))
}

// SetMTU gives the host's link another MTU at both ends. It lasts across power cycles.
func (h *Host) SetMTU(ctx context.Context, mtu int) error {
	return h.do("set the MTU", func() error {
		h.mtu = mtu
		if h.running == nil {
			return nil
		}
		size := strconv.Itoa(mtu)
		return errors.Join(execute(ctx, "ip", "link", "set", h.slot.id(), "mtu", size),
			execute(ctx, "nsenter", "--net="+h.path("netns"), "ip", "link", "set", "eth0", "mtu", size))
	})
}

// StartBehindRouter is Start on the second segment.
func (l *Lab) StartBehindRouter(ctx context.Context, names ...string) ([]*Host, error) {
	return l.start(ctx, func(h *Host, ctx context.Context) error {
		h.segment, h.Address = secondSegment, secondSegment.address(h.slot)
		return h.Reinstall(ctx)
	}, names...)
}

// PassPackets undoes every DropPackets, and FilterSources.
func (l *Lab) PassPackets(ctx context.Context) error {
	return feed(ctx, "flush chain bridge lab between_hosts\n", "nft", "-f", "-")
}

// Readdress moves the host to an address that no host has had, without a
// reboot, and moves its entry in known_hosts along. It writes h.Address.
func (h *Host) Readdress(ctx context.Context) error {
	return h.do("change address", func() error {
		fresh, err := h.cache.claimSlot()
		if err != nil {
			return err
		}
		old := h.Address
		h.Address = h.segment.address(fresh)
		if err := h.writeLabel(); err != nil {
			return err
		}
		if h.running != nil {
			if err := h.configureAddress(ctx); err != nil {
				return err
			}
		}
		return h.cache.editKnownHosts(ctx, func(keys knownKeys) {
			if key, ok := keys[old.String()]; ok {
				keys[h.Address.String()] = key
				delete(keys, old.String())
			}
		})
	})
}
