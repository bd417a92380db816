package machine

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// WayTrial is a trial of direct routes or of VXLAN, which needs no pod and no route of the cluster's.
type WayTrial struct {
	Way state.Way
	// VNI is the trial's own.
	VNI uint32
	// Network says whether direct routes must carry IPv6 too. VXLAN carries whatever is in it.
	Network spec.Network
}

// ipv6Of is the address that stands for a Node's pods. It is not valid where IPv6 is not tried.
func (t WayTrial) ipv6Of(peer op.Peer) netip.Addr {
	if t.Way != state.Direct || !peer.Entry.InternalAddressIPv6.IsValid() {
		return netip.Addr{}
	}
	return component.SpareAddress(t.Network.NodeRanges(peer.PodCIDR).IPv6)
}

// WayEnd is one host's part in a trial.
type WayEnd struct {
	dialogue
	trial WayTrial
	own   op.Peer
	// Unable says why the host cannot use the way at all.
	Unable string
	// OnlyIPv4 is set when its last call failed in IPv6 alone.
	OnlyIPv4 bool
}

// OpenWay sets the machine up for a trial with these peers, until the end is closed.
func (m *Machine) OpenWay(ctx context.Context, trial WayTrial, own op.Peer, peers []op.Peer) (*WayEnd, error) {
	var routes, peersIPv6 []string
	ownIPv6 := ""
	if address := trial.ipv6Of(own); address.IsValid() {
		ownIPv6 = address.String()
	}
	for _, peer := range peers {
		routes = append(routes, fmt.Sprintf("route replace %s via %s src %s",
			peer.PodCIDR.Addr(), peer.Entry.InternalAddress, own.PodCIDR.Addr()))
		if to := trial.ipv6Of(peer); to.IsValid() && ownIPv6 != "" {
			peersIPv6 = append(peersIPv6, to.String())
			routes = append(routes, fmt.Sprintf("route replace %s via %s src %s expires 120",
				to, peer.Entry.InternalAddressIPv6, ownIPv6))
		}
	}
	s := &script{}
	s.set("port", strconv.Itoa(int(trial.Way)))
	s.set("vni", strconv.Itoa(int(trial.VNI)))
	s.set("device", fmt.Sprintf("keelson-t%06x", trial.VNI))
	s.set("own", own.PodCIDR.Addr().String())
	s.set("own6", ownIPv6)
	s.set("peers6", strings.Join(peersIPv6, " "))
	s.set("routes", strings.Join(routes, "\n"))
	s.include("way")
	end := &WayEnd{dialogue: m.converse(ctx, s, false), trial: trial, own: own}
	line, err := end.listen()
	if err != nil {
		end.Close()
		return nil, err
	}
	if reason, unable := strings.CutPrefix(line, "unable"); unable {
		end.Unable = "ip says:" + reason
	}
	return end, nil
}

// Call sends to another end, and reports whether that is known to have arrived. In VXLAN, only the other end knows.
func (e *WayEnd) Call(to *WayEnd) (arrived bool, err error) {
	question := []string{"reach", to.own.PodCIDR.Addr().String()}
	if e.trial.Way != state.Direct {
		question = []string{"send", to.own.Entry.InternalAddress.String(), e.datagram()}
	}
	answer, err := e.ask(question...)
	e.OnlyIPv4 = false
	ipv6 := e.trial.ipv6Of(to.own)
	if err == nil && answer == "ok" && ipv6.IsValid() && e.trial.ipv6Of(e.own).IsValid() {
		answer, err = e.ask("reach", ipv6.String())
		e.OnlyIPv4 = answer != "ok"
	}
	return e.trial.Way == state.Direct && answer == "ok", err
}

// Heard reports whether a call in VXLAN has arrived from another end.
func (e *WayEnd) Heard(from *WayEnd) (bool, error) {
	answer, err := e.ask("heard", macOf(from.own.Entry.InternalAddress).String())
	return answer == "ok", err
}

func macOf(address netip.Addr) net.HardwareAddr { return append([]byte{2, 0}, address.AsSlice()...) }

// datagram is valid VXLAN, since that is what some hypervisors take for their own. Its frame is for nobody.
func (e *WayEnd) datagram() string {
	const hasVNI, experimentalType, shortestPayload = 0x08, 0x88b5, 46
	return base64.StdEncoding.EncodeToString(slices.Concat(
		[]byte{hasVNI, 0, 0, 0}, binary.BigEndian.AppendUint32(nil, e.trial.VNI<<8),
		macOf(netip.IPv4Unspecified()), macOf(e.own.Entry.InternalAddress),
		binary.BigEndian.AppendUint16(nil, experimentalType), make([]byte, shortestPayload),
	))
}
