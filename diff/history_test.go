package diff_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/step"
)

// history is one cluster's life, with all of its commits and faults drawn from a seed.
type history struct {
	*cluster
	random *rand.Rand
	// floats is nil in a history without a floating address.
	floats *rand.Rand
	file   file
	target *bundle.Bundle
	// files holds every commit by its digest, and moves the new address of each machine that has moved.
	files map[string]file
	moves map[string]string
	// calm is set while nothing goes wrong.
	calm bool
	// gentle is set where no fault destroys anything.
	gentle bool
	// spared is how many of the first hosts no fault befalls.
	spared int
	serial int
	lines  []string
	load   func(file) (*bundle.Bundle, error)
}

const (
	stacked    = "etcd controlplane"
	everything = "etcd controlplane worker"
)

// newHistory begins a history that tells its story, and remembers nothing from others.
func newHistory(seed uint64) *history { return blankHistory(seed).told().begin() }

// told has the history keep its story from now on.
func (h *history) told() *history {
	h.log = func(line string) { h.lines = append(h.lines, "    "+line) }
	return h
}

func blankHistory(seed uint64) *history {
	h := &history{
		random: rand.New(rand.NewPCG(seed, 0)),
		file:   newFile(),
		files:  map[string]file{},
		moves:  map[string]string{},
		load:   file.load,
	}
	if seed%4 == 3 {
		h.floats = rand.New(rand.NewPCG(seed, 1))
	}
	h.cluster = newCluster(h)
	return h
}

// begin makes the first commit.
func (h *history) begin() *history {
	for _, roles := range oneOf(h, [][]string{
		{everything},
		{stacked, "worker"},
		{everything, stacked},
		{everything, everything, stacked},
		{stacked, stacked, "etcd", "worker"},
		{"etcd", "etcd", "etcd", "controlplane worker"},
		{everything, stacked, "etcd", "etcd", "etcd"},
	}...) {
		h.file.put(h.newEntry(strings.Fields(roles)))
	}
	h.file.keys["hooks"] = "[{name: pxe, when: reimage, run: 'true'}, {name: note, when: post-upgrade, run: 'true'}]"
	if h.chance(70) {
		h.file.keys["image"] = "first"
	}
	for _, name := range []string{"a", "b"} {
		h.file.beside[name+".yaml"] = "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}"
		h.file.beside["c/Chart.yaml"] = "{apiVersion: v2, name: c, version: 1.0.0}"
		h.file.beside["c/templates/c.yaml"] = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}"
	}
	h.editVirtualIP(&h.file)
	h.commit(h.file)
	return h
}

func oneOf[T any](h *history, options ...T) T { return options[h.random.IntN(len(options))] }

func (h *history) chance(percent int) bool { return h.random.IntN(100) < percent }

func (h *history) note(format string, args ...any) {
	if h.log != nil {
		h.lines = append(h.lines, fmt.Sprintf(format, args...))
	}
}

func (h *history) pick(ready int) int { return h.random.IntN(ready) }

func (h *history) before(*step.Step) ending {
	if h.calm {
		return succeeds
	}
	if h.chance(2) {
		h.fault()
		h.stale = true
	}
	if h.chance(7) {
		return oneOf(h, fails, failsHalfway, killedBefore, killedHalfway, killedAfter)
	}
	return succeeds
}

func (h *history) newEntry(roles []string) entry {
	h.serial++
	return entry{name: "h" + strconv.Itoa(h.serial), address: "198.51.100." + strconv.Itoa(h.serial), roles: roles}
}

// commit makes the file the target, if it is valid.
func (h *history) commit(next file) {
	target, err := h.load(next)
	if err != nil {
		return
	}
	h.file = next
	h.target = target
	h.files[target.Digest] = next
	if h.log == nil {
		return
	}
	var hosts []string
	for _, e := range next.hosts {
		hosts = append(hosts, fmt.Sprint(e.name, "@", strings.TrimPrefix(e.address, "198.51.100"), e.roles, e.more))
	}
	h.note("commit %s %s %s %s",
		strings.Join(hosts, " "), next.keys["kubernetes"], next.keys["etcd"], next.keys["components"])
	for _, key := range strings.Fields("image rollout maintenance packages registries addons api network") {
		if value := next.keys[key]; value != "" {
			h.note("  %s: %s", key, value)
		}
	}
}

// edit commits a few random edits.
func (h *history) edit() {
	next := h.file.clone()
	for range oneOf(h, 1, 1, 2, 3) {
		h.editOnce(&next)
	}
	h.editVirtualIP(&next)
	h.commit(next)
}

func (h *history) editOnce(next *file) {
	if len(next.hosts) == 0 {
		return
	}
	e := oneOf(h, next.hosts...)
	switch h.random.IntN(24) {
	case 0, 1:
		next.put(
			h.newEntry(strings.Fields(oneOf(h, "etcd", stacked, everything, "controlplane", "worker", "loadbalancer"))))
	case 2, 3, 4:
		next.drop(e.name)
	case 5, 6:
		next.drop(e.name)
		next.put(h.newEntry(e.roles))
	case 7, 8:
		role := oneOf(h, "etcd", "etcd", "controlplane", "worker", "loadbalancer")
		e.roles = slices.Clone(e.roles)
		if slices.Contains(e.roles, role) {
			e.roles = slices.DeleteFunc(e.roles, func(held string) bool { return held == role })
		} else {
			e.roles = append(e.roles, role)
		}
		next.put(e)
	case 9:
		e.address = h.newEntry(nil).address
		next.put(e)
	case 10:
		next.drop(e.name)
		e.name = h.newEntry(nil).name
		next.put(e)
	case 11, 12:
		name := oneOf(h, "etcd", "etcd", "kube-apiserver", "kubelet")
		next.keys["components"] = fmt.Sprintf("{%s: {extraArgs: {some-flag: '%d'}}}", name, h.random.IntN(9))
	case 13:
		key, version := "etcd", fmt.Sprintf("{version: 3.5.%d}", 16+h.random.IntN(3))
		if h.chance(50) {
			key, version = "kubernetes", oneOf(h, "{version: 1.33.5}", "{version: 1.34.3}")
		}
		next.keys[key] = version
	case 14:
		e.more = oneOf(h, "image: a", "image: b", "hold: true", "labels: {tier: web}")
		next.put(e)
	case 15:
		for i := range next.hosts {
			if h.chance(60) {
				next.hosts[i].more = "taints: [{key: gpu, effect: NoExecute}]"
			}
		}
	case 16:
		next.put(h.newEntry([]string{"worker"}))
		next.put(h.newEntry([]string{"worker"}))
		next.keys["rollout"] = oneOf(h, "{maxUnavailable: 1}", "{maxUnavailable: 2}")
	case 17:
		next.keys["maintenance"] = `{windows: [{start: "02:00", duration: 1h}]}`
	case 18, 19:
		setting := oneOf(h, [][2]string{
			{"packages", "{all: [curl]}"}, {"packages", "{worker: [nfs-common]}"},
			{"registries", `[{name: docker.io, mirrors: ["https://mirror.example.com"]}]`},
			{"addons", "[a.yaml]"}, {"addons", "[b.yaml]"}, {"addons", "[{path: a.yaml, dependsOn: [c]}, c]"},
		}...)
		next.keys[setting[0]] = setting[1]
	case 20, 21:
		next.keys["network"] = oneOf(h, "{encapsulation: vxlan}", "{encapsulation: vxlan, vxlan: {port: 8472}}",
			"{encapsulation: none}", "{encapsulation: auto}")
	default:
		*next = h.followMoves(h.files[oneOf(h, slices.Sorted(maps.Keys(h.files))...)])
	}
}

func (h *history) followMoves(old file) file {
	next := old.clone()
	for i, e := range next.hosts {
		for h.moves[e.address] != "" {
			e.address = h.moves[e.address]
		}
		next.hosts[i] = e
	}
	return next
}

// fault does something to a machine that Keelson did not ask for.
func (h *history) fault() {
	address := oneOf(h, slices.Sorted(maps.Keys(h.machines))...)
	if h.moves[address] != "" ||
		slices.ContainsFunc(h.file.hosts[:h.spared], func(e entry) bool { return e.address == address }) {
		return
	}
	m := h.at(address)
	what := oneOf(h, "off", "off", "off", "on", "on", "on", "cut ssh", "reinstall", "lose data", "stop etcd",
		"stop kube-apiserver", "stop kubelet", "delete node")
	if h.gentle && slices.Contains([]string{"reinstall", "lose data", "delete node"}, what) {
		what = "on"
	}
	h.note("%s %s", what, address)
	switch what {
	case "off":
		m.off = true
	case "on":
		m.noSSH = false
		h.boot(m)
	case "cut ssh":
		m.noSSH = true
	case "reinstall":
		m.reinstall()
	case "lose data":
		m.loseData()
	case "delete node":
		if m.disk.Marker != nil {
			delete(h.nodes, m.disk.Marker.Name)
		}
	default:
		m.stop(component.Name(strings.TrimPrefix(what, "stop ")))
	}
}

// moveMachine gives a machine a new address, and commits that.
func (h *history) moveMachine() {
	from, to := oneOf(h, h.file.hosts...).address, h.newEntry(nil).address
	h.note("move %s to %s", from, to)
	h.move(from, to)
	h.moves[from] = to
	h.commit(h.followMoves(h.file))
}
