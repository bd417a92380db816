package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"keelson.dev/keelson/spec/internal/document"
)

// Ranges is an IPv4 range, with an IPv6 one where the cluster is dual-stack.
type Ranges struct{ IPv4, IPv6 netip.Prefix }

// ParseRanges reads one range, or two with a comma between them, as Kubernetes' flags have them.
func ParseRanges(text string) (Ranges, error) {
	var all []netip.Prefix
	for part := range strings.SplitSeq(text, ",") {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(part))
		if err != nil {
			return Ranges{}, errors.New(quote(strings.TrimSpace(part)) + " is not an address range")
		}
		all = append(all, prefix)
	}
	switch first := all[0]; {
	case len(all) > 2:
		return Ranges{}, fmt.Errorf("these are %d ranges, and a cluster takes one of each family", len(all))
	case len(all) == 1 && first.Addr().Is4():
		return Ranges{IPv4: first}, nil
	case len(all) == 1:
		return Ranges{}, fmt.Errorf("%s is IPv6, and a cluster needs an IPv4 range too", first)
	case first.Addr().Is4() == all[1].Addr().Is4():
		return Ranges{}, fmt.Errorf("%s and %s are of one family", first, all[1])
	case first.Addr().Is6():
		return Ranges{}, errors.New("the IPv6 range stands first, and a cluster's primary family is IPv4")
	}
	return Ranges{all[0], all[1]}, nil
}

// MustParseRanges is ParseRanges for constants.
func MustParseRanges(text string) Ranges {
	ranges, err := ParseRanges(text)
	if err != nil {
		panic(err)
	}
	return ranges
}

// IsValid reports whether there is a range.
func (r Ranges) IsValid() bool { return r.IPv4.IsValid() }

// All lists the ranges, IPv4 first.
func (r Ranges) All() (all []netip.Prefix) {
	for _, prefix := range []netip.Prefix{r.IPv4, r.IPv6} {
		if prefix.IsValid() {
			all = append(all, prefix)
		}
	}
	return all
}

// Contains reports whether either range has the address.
func (r Ranges) Contains(address netip.Addr) bool {
	return r.IPv4.Contains(address) || r.IPv6.Contains(address)
}

// Overlaps reports whether either range shares an address with another.
func (r Ranges) Overlaps(other netip.Prefix) bool {
	return r.IPv4.Overlaps(other) || r.IPv6.Overlaps(other)
}

// String is the form that Kubernetes' flags take.
func (r Ranges) String() string {
	if !r.IsValid() {
		return ""
	}
	if r.IPv6.IsValid() {
		return r.IPv4.String() + "," + r.IPv6.String()
	}
	return r.IPv4.String()
}

// MarshalJSON implements json.Marshaler. One range is plain text, which digests, states and markers depend on.
func (r Ranges) MarshalJSON() ([]byte, error) {
	if r.IPv6.IsValid() {
		return json.Marshal(r.All())
	}
	return json.Marshal(r.IPv4)
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *Ranges) UnmarshalJSON(data []byte) (err error) {
	var both []string
	if json.Unmarshal(data, &both) != nil || both == nil {
		*r = Ranges{}
		return json.Unmarshal(data, &r.IPv4)
	}
	*r, err = ParseRanges(strings.Join(both, ","))
	return err
}

// ranges reads one range, or a list of them.
func (w walker) ranges(node *yaml.Node, t reflect.Type, at keyPath) jsonValue {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	var texts []string
	for _, item := range items {
		item = document.Resolve(item)
		if !w.legible(item, at) {
			return nil
		}
		if item.Kind != yaml.ScalarNode {
			return w.mismatch(item, "a range", t, at)
		}
		texts = append(texts, item.Value)
	}
	ranges, err := ParseRanges(strings.Join(texts, ","))
	if err != nil {
		w.reject(at, err.Error(), howToWriteAt(at, t))
		return nil
	}
	return ranges
}
