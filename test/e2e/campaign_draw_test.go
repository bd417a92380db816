//go:build lab && long

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/spec"
)

// The campaign's machines. Any of them may take either role, and one that leaves is a spare again.
var campaignMachines = []string{"m1", "m2", "m3", "m4", "m5", "m6", "m7", "m8"}

// A file has these many hosts of a role, or one more.
const fewestPlanes, fewestWorkers = 3, 2

// layout is what the cluster file says.
type layout struct {
	planes, workers []string
	// labels and flags give the round that last changed a host's label or a component's flag.
	labels, flags map[string]int
	encapsulation spec.Encapsulation
	// address is the floating one.
	address string
	chart   chartValues
	// mistake is set only for a commit that is to be reverted.
	mistake mistakeKind
}

// chartValues are those of the chart, which the zero value leaves out of the file.
type chartValues struct {
	colour string
	extra  bool
}

func (v chartValues) wanted() bool { return v != chartValues{} }

func (l layout) hosts() []string { return slices.Concat(l.planes, l.workers) }

func (l layout) spares() []string { return except(campaignMachines, l.hosts()...) }

type changeKind string

const (
	addWorker     changeKind = "add worker"
	removeWorker  changeKind = "remove worker"
	replaceWorker changeKind = "replace worker"
	addPlane      changeKind = "add control plane"
	removePlane   changeKind = "remove control plane"
	replacePlane  changeKind = "replace control plane"
	labelHost     changeKind = "label"
	changeFlag    changeKind = "change a flag of"
	rebootHost    changeKind = "reboot"
)

// changeLines is about how many lines each change logs, so that faults can be spread over all of it.
var changeLines = map[changeKind]int{
	addWorker: 20, removeWorker: 12, replaceWorker: 30, addPlane: 50, removePlane: 30, replacePlane: 65, labelHost: 2,
	changeFlag: 12, rebootHost: 8,
}

// harmlessFlags has, for each component that is changed, a flag that takes any number from 400 up.
var harmlessFlags = map[string]string{"etcd": "max-txn-ops", "kube-apiserver": "max-requests-inflight"}

// cycle is how many rounds it takes to have a bad commit, each move, and each step in the life of the chart.
const cycle = 3

// moveKind is what a round's commit changes in the network, beside its own change.
type moveKind string

const (
	movePods    moveKind = "move pods"
	moveAddress moveKind = "move the address"
)

// Pods move there and back in a cycle.
var moveKinds = [cycle]moveKind{movePods, movePods, moveAddress}

// moveLines is about how many lines either move logs.
const moveLines = 30

type mistakeKind string

const (
	unknownFlag     mistakeKind = "a flag that the API server does not know"
	wrongPauseImage mistakeKind = "a pause image that does not exist"
)

var mistakeKinds = []mistakeKind{unknownFlag, wrongPauseImage}

type faultKind string

const (
	killed      faultKind = "kill"
	powerLoss   faultKind = "power loss"
	partition   faultKind = "partition"
	linkCut     faultKind = "SSH cut"
	reinstalled faultKind = "reinstall"
	diskFull    faultKind = "full disk"
)

var faultKinds = []faultKind{killed, powerLoss, partition, linkCut, reinstalled, diskFull}

// The longest outlasts a Node's lease, so that its host counts as dead.
var faultSeconds = []int{1, 3, 5, 10, 15, 25, 55}

type fault struct {
	kind            faultKind
	host, directory string
	// It strikes delay after that many more lines of steps have been logged.
	lines        int
	delay, lasts time.Duration
}

func (f fault) String() string {
	text := strings.Join(strings.Fields(fmt.Sprint(f.kind, " ", f.host, " ", f.directory)), " ")
	if f.kind != killed {
		text += fmt.Sprint(" for ", f.lasts)
	}
	return fmt.Sprintf("%s after %d lines and %s", text, f.lines, f.delay)
}

// round is one change, and the faults that meet it.
type round struct {
	number        int
	before, after layout
	change        changeKind
	// subjects are the hosts or the component that the change is about.
	subjects []string
	// victim is the only member of etcd, old or new, that faults may stop or wipe. The others are a majority
	// throughout.
	victim string
	// cordoned is the Node that someone else has cordoned.
	cordoned string
	faults   []fault
	// mistake, if any, is committed and reverted before the change.
	mistake mistakeKind
	// mistakeKill and chartKill are how long after it begins that work a pass is killed.
	mistakeKill, chartKill time.Duration
}

func (r round) String() string {
	parts := []string{
		fmt.Sprintf("%s %s in %v %v", r.change, strings.Join(r.subjects, " by "), r.before.planes, r.before.workers),
		fmt.Sprintf("encapsulation %s to %s", r.before.encapsulation, r.after.encapsulation),
		fmt.Sprintf("address %s to %s", r.before.address, r.after.address),
		fmt.Sprintf("chart %+v to %+v, killed after %s", r.before.chart, r.after.chart, r.chartKill),
		"cordon " + r.cordoned,
	}
	if r.mistake != "" {
		parts = append(parts, fmt.Sprintf("first %s, killed after %s", r.mistake, r.mistakeKill))
	}
	for _, f := range r.faults {
		parts = append(parts, f.String())
	}
	return strings.Join(parts, "; ")
}

func (r round) reboots(host string) bool { return r.change == rebootHost && r.subjects[0] == host }

// keptPlanes are in the file both before and after.
func (r round) keptPlanes() []string { return except(r.before.planes, r.after.spares()...) }

// dealer draws rounds from a seed alone: nothing that happens in the lab changes them.
// Kinds come from shuffled decks, so that a short campaign has them all.
type dealer struct {
	random   *rand.Rand
	last     round
	changes  []changeKind
	faults   []faultKind
	moves    []moveKind
	mistakes []mistakeKind
	// mistaken says which round of a cycle has the bad commit.
	mistaken []bool
	// changed and mistook hold the kinds that have been dealt.
	changed map[changeKind]bool
	mistook map[mistakeKind]bool
}

func newDealer(seed uint64) *dealer {
	first := layout{
		planes: campaignMachines[:fewestPlanes], workers: campaignMachines[fewestPlanes:][:fewestWorkers],
		labels: map[string]int{}, flags: map[string]int{},
		encapsulation: spec.EncapsulationNone, address: floatingA,
	}
	return &dealer{
		random: rand.New(rand.NewPCG(seed, 0)), last: round{after: first},
		changed: map[changeKind]bool{}, mistook: map[mistakeKind]bool{},
	}
}

func (d *dealer) dealtEveryKind() bool {
	return len(d.changed) == len(changeLines) && len(d.mistook) == len(mistakeKinds)
}

func (d *dealer) upTo(limit time.Duration) time.Duration {
	return time.Duration(d.random.Int64N(limit.Milliseconds())) * time.Millisecond
}

func pick[Item any](random *rand.Rand, items []Item) Item { return items[random.IntN(len(items))] }

// deal takes the top card of a deck, which it makes anew when it is empty.
func deal[Card any](random *rand.Rand, deck *[]Card, all []Card) Card {
	if len(*deck) == 0 {
		for _, i := range random.Perm(len(all)) {
			*deck = append(*deck, all[i])
		}
	}
	card := (*deck)[0]
	*deck = (*deck)[1:]
	return card
}

func (d *dealer) next() round {
	r := round{number: d.last.number + 1, before: d.last.after, after: d.last.after}
	r.after.labels, r.after.flags = maps.Clone(r.before.labels), maps.Clone(r.before.flags)
	for r.subjects == nil {
		r.change = deal(d.random, &d.changes, slices.Sorted(maps.Keys(changeLines)))
		r.subjects = d.edit(&r)
	}
	d.changed[r.change] = true
	d.move(&r)
	r.after.chart, r.chartKill = nextChart(r), d.upTo(time.Second)
	if deal(d.random, &d.mistaken, (&[cycle]bool{true})[:]) {
		r.mistake, r.mistakeKill = deal(d.random, &d.mistakes, mistakeKinds), d.upTo(3*time.Second)
		d.mistook[r.mistake] = true
	}
	planes := slices.Concat(r.before.planes, except(r.after.planes, r.before.planes...))
	workers := slices.Concat(r.before.workers, except(r.after.workers, r.before.workers...))
	// The hosts that the change is about are drawn more often.
	favour := func(hosts []string) []string {
		subjects := except(hosts, except(hosts, r.subjects...)...)
		return slices.Concat(hosts, subjects, subjects)
	}
	r.victim = pick(d.random, favour(planes))
	r.cordoned = pick(d.random, r.keptPlanes())
	if r.change == rebootHost && d.random.IntN(2) == 0 {
		r.cordoned = r.subjects[0]
	}
	count := 4 + d.random.IntN(3)
	mostLines := 2 * (changeLines[r.change] + moveLines) / count
	for range count {
		r.faults = append(r.faults, d.fault(favour(append(slices.Clip(workers), r.victim, r.victim)), mostLines))
	}
	// By its first step, a pass has recorded what it was asked for.
	r.faults[0].lines++
	d.last = r
	return r
}

// edit makes the round's change, and returns its subjects. There are none if the file has no room for it.
func (d *dealer) edit(r *round) (subjects []string) {
	hosts, fewest := &r.after.workers, fewestWorkers
	if slices.Contains([]changeKind{addPlane, removePlane, replacePlane}, r.change) {
		hosts, fewest = &r.after.planes, fewestPlanes
	}
	leaving := pick(d.random, *hosts)
	joining := pick(d.random, r.before.spares())
	anyHost := pick(d.random, r.before.hosts())
	switch r.change {
	case addWorker, addPlane:
		if len(*hosts) == fewest {
			*hosts, subjects = append(slices.Clip(*hosts), joining), []string{joining}
		}
	case removeWorker, removePlane:
		if len(*hosts) > fewest {
			*hosts, subjects = except(*hosts, leaving), []string{leaving}
		}
	case replaceWorker, replacePlane:
		*hosts, subjects = append(except(*hosts, leaving), joining), []string{leaving, joining}
	case labelHost:
		r.after.labels[anyHost], subjects = r.number, []string{anyHost}
	case changeFlag:
		component := pick(d.random, slices.Sorted(maps.Keys(harmlessFlags)))
		r.after.flags[component], subjects = r.number, []string{component}
	case rebootHost:
		subjects = []string{anyHost}
	}
	return subjects
}

func (d *dealer) move(r *round) {
	switch deal(d.random, &d.moves, moveKinds[:]) {
	case movePods:
		r.after.encapsulation = otherOf(r.before.encapsulation, spec.EncapsulationNone, spec.EncapsulationVXLAN)
	case moveAddress:
		r.after.address = otherOf(r.before.address, floatingA, floatingB)
	}
}

func otherOf[Value comparable](present, a, b Value) Value {
	if present == a {
		return b
	}
	return a
}

// nextChart installs the chart, upgrades it so that it has an object less, and removes it, in turn.
func nextChart(r round) chartValues {
	if r.before.chart.wanted() && !r.before.chart.extra {
		return chartValues{}
	}
	return chartValues{colour: fmt.Sprint("round-", r.number), extra: !r.before.chart.wanted()}
}

func (d *dealer) fault(hosts []string, mostLines int) fault {
	f := fault{
		kind:  deal(d.random, &d.faults, faultKinds),
		lines: d.random.IntN(mostLines + 1),
		delay: d.upTo(time.Second),
	}
	if f.kind != killed {
		f.host, f.lasts = pick(d.random, hosts), time.Duration(pick(d.random, faultSeconds))*time.Second
	}
	if f.kind == diskFull {
		f.directory = pick(d.random, []string{"/opt", "/etc/kubernetes", "/var/lib/keelson", "/var/lib/etcd"})
	}
	return f
}
