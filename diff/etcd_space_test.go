package diff_test

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
)

// space is the model of etcd's databases.
type space struct {
	// live and history are the same on every member. A member's file is at least their sum.
	live, history int64
	files         map[uint64]int64
	alarms        []string
}

func (s *space) size(id uint64) facts.Size {
	return facts.Size{File: max(s.files[id], s.live+s.history), InUse: s.live + s.history}
}

// measure adds sizes and alarms to an observation. Kubernetes writes all the time, so a full member raises the alarm.
func (w *world) measure(etcd *facts.Etcd) {
	for _, m := range w.machines {
		e := w.memberOn(m)
		i := slices.IndexFunc(etcd.Members, func(seen facts.Member) bool { return e != nil && seen.ID == e.id })
		if i < 0 {
			continue
		}
		etcd.Members[i].Size, etcd.Members[i].Quota = facts.Known(w.space.size(e.id)), facts.Known(m.quota)
		if etcd.Members[i].Full() && len(w.space.alarms) == 0 {
			w.space.alarms = []string{facts.AlarmNoSpace}
		}
	}
	etcd.Alarms, etcd.Compacted = w.space.alarms, facts.Known(w.space.history == 0)
}

func (c *cluster) freeSpace(s *step.Step) error {
	if !c.quorate() {
		return errNoQuorum
	}
	switch s.Op.(type) {
	case *op.Compact:
		for _, e := range c.members {
			c.space.files[e.id] = c.space.size(e.id).File
		}
		c.space.history = 0
	case *op.Defragment:
		m := c.at(s.Machine.Entry.Address)
		if err := cmp.Or(c.interrupt(s, m), c.keepsAPI(s, m)); err != nil {
			return err
		}
		delete(c.space.files, m.data)
	default:
		for _, m := range c.machines {
			if m.runs(component.Etcd) && !c.space.size(m.data).Fits(m.quota) {
				return errors.New("a member has no room")
			}
		}
		c.space.alarms = nil
	}
	return nil
}

// spaceEvent reports whether the command is one of its own.
func (s *scenario) spaceEvent(verb, first, more string) (known bool, err error) {
	mebibytes := func(text string) int64 {
		n, failure := strconv.ParseInt(text, 10, 64)
		err = errors.Join(err, failure)
		return n << 20
	}
	switch verb {
	case "etcd-data":
		sizes := append(strings.Fields(more), "0", "0")
		s.space.live = mebibytes(first)
		s.space.history = mebibytes(sizes[0])
		s.space.files = map[uint64]int64{}
		for _, e := range s.members {
			s.space.files[e.id] = s.space.live + s.space.history + mebibytes(sizes[1])
		}
	case "alarm":
		s.space.alarms = []string{first}
	case "run-with-quota":
		for name := range strings.SplitSeq(first, ",") {
			m := s.at(addressOf(name))
			stamp := m.disk.Stamps[string(component.Etcd)]
			stamp.Digest = "another quota"
			m.disk.Stamps[string(component.Etcd)], m.quota = stamp, mebibytes(more)
		}
	default:
		return false, nil
	}
	return true, err
}
