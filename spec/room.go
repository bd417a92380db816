package spec

import (
	"cmp"
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"
)

// Room is what pods take of a Node, or what it has for them.
type Room struct {
	Pods int64
	// MilliCPU is in thousandths of a CPU, and Memory in bytes.
	MilliCPU, Memory int64
}

// Exceeds reports whether any part is more than the other's.
func (r Room) Exceeds(other Room) bool {
	return r.Pods > other.Pods || r.MilliCPU > other.MilliCPU || r.Memory > other.Memory
}

// Allocatable is what a kubelet with these settings leaves for pods of a machine's CPU and memory.
// A value that cannot be read counts as not given, and is the kubelet's to refuse.
func (c Component) Allocatable(capacity Room) Room {
	number := func(flag, key settingName) int64 {
		parsed, _ := strconv.ParseInt(c.lastValue(flag, key), 10, 64)
		return parsed
	}
	room := Room{cmp.Or(number("--max-pods", "maxPods"), defaultMaxPods), capacity.MilliCPU, capacity.Memory}
	if perCore := number("--pods-per-core", "podsPerCore"); perCore > 0 {
		room.Pods = min(room.Pods, perCore*capacity.MilliCPU/1000)
	}
	for flag, key := range map[settingName]settingName{
		"--system-reserved": "systemReserved", "--kube-reserved": "kubeReserved",
	} {
		room.MilliCPU -= c.reserved(flag, key, "cpu").MilliValue()
		room.Memory -= c.reserved(flag, key, "memory").Value()
	}
	cpus := cmp.Or(strings.Join(c.values("--reserved-cpus"), ","), c.lastValue("reservedSystemCPUs"))
	if set, err := cpuset.Parse(cpus); err == nil && !set.IsEmpty() {
		room.MilliCPU = capacity.MilliCPU - 1000*int64(set.Size())
	}
	threshold := c.EvictionHard()["memory.available"]
	if digits, isShare := strings.CutSuffix(threshold, "%"); !isShare {
		room.Memory -= quantity(threshold).Value()
	} else if share, _ := strconv.ParseFloat(digits, 64); share < 100 {
		room.Memory -= int64(float64(capacity.Memory) * share / 100)
	}
	return room
}

func (c Component) reserved(flag, key settingName, what string) *resource.Quantity {
	items := c.values(flag)
	if items == nil {
		return quantity(c.lastValue(key + "." + settingName(what)))
	}
	amount := ""
	for _, item := range items {
		if value, found := strings.CutPrefix(item, what+"="); found {
			amount = value
		}
	}
	return quantity(amount)
}

func quantity(text string) *resource.Quantity {
	parsed, _ := resource.ParseQuantity(text)
	return &parsed
}

// EvictionHard gives the kubelet's hard eviction thresholds by signal: its defaults, under the key evictionHard,
// under the flag. The kubelet itself would take only the last of these that is given.
func (c Component) EvictionHard() map[string]string {
	thresholds := map[string]string{
		"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%",
		"imagefs.available": "15%", "imagefs.inodesFree": "5%",
	}
	var given map[string]string
	// Only an earlier release can have accepted what is no map of texts.
	_ = json.Unmarshal(c.Config["evictionHard"], &given)
	maps.Copy(thresholds, given)
	for _, item := range c.values("--eviction-hard") {
		if signal, threshold, found := strings.Cut(item, "<"); found {
			thresholds[strings.TrimSpace(signal)] = strings.TrimSpace(threshold)
		}
	}
	return thresholds
}
