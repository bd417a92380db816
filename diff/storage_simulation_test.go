package diff_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/diff"
)

// liveWithCeph is a history of workers that store data, under a control plane that stays well.
func (h *history) liveWithCeph() error {
	h.file.hosts, h.calm, h.spared = nil, true, 1
	h.file.put(h.newEntry([]string{"etcd", "controlplane"}))
	for range 3 {
		h.file.put(h.newEntry([]string{"worker"}))
	}
	h.file.keys["rollout"] = oneOf(h, "{maxUnavailable: 1}", "{maxUnavailable: 3}")
	h.file.keys["storage"] = oneOf(h, "{ceph: {purge: auto}}", "{ceph: {purge: approve}}")
	h.commit(h.file)
	if _, err := h.pass(diff.Input{Target: h.target}); err != nil {
		return err
	}
	for i, e := range h.file.hosts[1:] {
		h.addDaemon(e.name, h.at(e.address), fmt.Sprint("osd.", i))
		h.addDaemon(e.name, h.at(e.address), fmt.Sprintf("mon.%c", 'a'+i))
	}
	h.calm = false
	for range 2 + h.random.IntN(3) {
		h.meddleWithCeph()
		if err := h.passAtRandom(); err != nil {
			return err
		}
		for _, d := range h.daemons {
			work := h.state.Cluster.Storage[d.node]
			if d.Parked && len(work.Parked) == 0 || d.out && !d.among(work.Out) {
				return fmt.Errorf("%s is scaled down or out, and that is not recorded", d)
			}
		}
	}
	h.cephError = false
	return errors.Join(h.converge(), h.cephAtRest())
}

func (h *history) meddleWithCeph() {
	if h.chance(30) {
		h.fault()
	}
	h.cephError, h.now = h.chance(10), h.now.Add(oneOf(h, 0, time.Hour, time.Hour))
	next := h.file.clone()
	workers := slices.DeleteFunc(slices.Clone(next.hosts), func(e entry) bool { return e.roles[0] != "worker" })
	for range oneOf(h, 1, 1, 2) {
		switch e := oneOf(h, workers...); h.random.IntN(7) {
		case 0, 1:
			next.drop(e.name)
			next.put(h.newEntry(e.roles))
		case 2:
			e.more = oneOf(h, "image: a", "image: b", "hold: true")
			next.put(e)
		case 3:
			h.note("reboot %s", e.name)
			h.requestReboot(e.name)
		case 4:
			next.keys["kubernetes"] = "{version: 1.34.3}"
		case 5:
			e.address = h.newEntry(nil).address
			next.put(e)
		default:
			next = h.files[h.state.Completed.Digest].clone()
		}
	}
	h.commit(next)
}
