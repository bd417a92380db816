package ceph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Daemons names OSDs and monitors.
type Daemons struct {
	OSDs     []int
	Monitors []string
}

// OSD is an entry of Ceph's map.
type OSD struct {
	ID     int
	UUID   string
	Up, In bool
}

// View is how a Ceph stands now.
type View struct {
	Health Health
	OSDs   []OSD
	// Quorum and OutOfQuorum name the monitors.
	Quorum, OutOfQuorum []string
	// Moving is set while data is on its way to other OSDs.
	Moving bool
	// Unavailable is set while some data cannot be read. Ceph's own warning of that comes a minute late.
	Unavailable bool
}

type status struct {
	Health struct {
		Status string
		Checks map[string]struct {
			Summary struct{ Message string }
			Muted   bool
		}
	}
	Quorum []string `json:"quorum_names"`
	PGMap  struct {
		States []struct {
			Name string `json:"state_name"`
		} `json:"pgs_by_state"`
	}
}

type osdMap struct {
	Epoch int
	OSDs  []struct {
		OSD, Up, In int
		UUID        string
	}
}

type quorumStatus struct {
	Names  []string `json:"quorum_names"`
	MonMap struct{ Mons []struct{ Name string } }
}

// LookFit asks Ceph how it stands, and says why work must wait. Where
// the status alone settles that, it asks no more, and the view has no OSDs.
func (run Client) LookFit(ctx context.Context, tolerated []string, absent Daemons) (View, error) {
	view, err := run.Status(ctx)
	if err != nil {
		return View{}, err
	}
	// Until the view shows which daemons are down, the absent ones explain all that they could.
	if err := view.Fit(view.Allows(tolerated, absent)); err != nil {
		return view, err
	}
	if view, err = run.withDaemons(ctx, view); err != nil {
		return View{}, err
	}
	return view, view.Fit(view.Allows(tolerated, absent))
}

func (run Client) withDaemons(ctx context.Context, view View) (_ View, err error) {
	view.OSDs, err = run.OSDs(ctx)
	if _, down := view.Health.Checks[monitorDown]; down && err == nil {
		view.OutOfQuorum, err = run.outOfQuorum(ctx)
	}
	return view, err
}

// Status gives a view without OSDs and OutOfQuorum.
func (run Client) Status(ctx context.Context) (View, error) {
	overall, err := ask[status](ctx, run, "status")
	if err != nil {
		return View{}, err
	}
	view := View{Health: Health{Status: overall.Health.Status, Checks: map[string]Check{}}, Quorum: overall.Quorum}
	for name, check := range overall.Health.Checks {
		view.Health.Checks[name] = Check{Message: check.Summary.Message, Muted: check.Muted}
	}
	for _, state := range overall.PGMap.States {
		view.Moving = view.Moving || moving(state.Name)
		flags := strings.Split(state.Name, "+")
		view.Unavailable = view.Unavailable || !slices.Contains(flags, "active") || slices.Contains(flags, "stale")
	}
	return view, nil
}

// OSDs lists those that Ceph knows.
func (run Client) OSDs(ctx context.Context) (osds []OSD, err error) {
	dump, err := ask[osdMap](ctx, run, "osd", "dump")
	if err == nil && dump.Epoch == 0 {
		// An empty list would count as proof of a purge.
		err = errors.New("ceph osd dump: its answer is no map of OSDs")
	}
	for _, osd := range dump.OSDs {
		osds = append(osds, OSD{ID: osd.OSD, UUID: osd.UUID, Up: osd.Up == 1, In: osd.In == 1})
	}
	return osds, err
}

func (run Client) outOfQuorum(ctx context.Context) (names []string, err error) {
	quorum, err := ask[quorumStatus](ctx, run, "quorum_status")
	for _, monitor := range quorum.MonMap.Mons {
		if !slices.Contains(quorum.Names, monitor.Name) {
			names = append(names, monitor.Name)
		}
	}
	return names, err
}

// moving reads the state of a placement group, such as active+remapped+backfill_wait.
func moving(state string) bool {
	flags := strings.Split(state, "+")
	stuck := func(flag string) bool {
		return strings.HasSuffix(flag, "_toofull") || strings.HasSuffix(flag, "_unfound")
	}
	busy := func(flag string) bool {
		return strings.HasPrefix(flag, "backfill") || strings.HasPrefix(flag, "recover")
	}
	return slices.ContainsFunc(flags, busy) && !slices.ContainsFunc(flags, stuck)
}

// Running keeps those of the daemons that are up.
func (v View) Running(daemons Daemons) Daemons {
	return Daemons{
		OSDs: slices.DeleteFunc(slices.Clone(daemons.OSDs), func(id int) bool {
			return !slices.ContainsFunc(v.OSDs, func(osd OSD) bool { return osd.ID == id && osd.Up })
		}),
		Monitors: slices.DeleteFunc(slices.Clone(daemons.Monitors), func(name string) bool {
			return !slices.Contains(v.Quorum, name)
		}),
	}
}

// AllUp says which of the daemons Ceph knows and has not seen come up.
func (v View) AllUp(daemons Daemons) error {
	for _, osd := range v.OSDs {
		if !osd.Up && slices.Contains(daemons.OSDs, osd.ID) {
			return fmt.Errorf("osd.%d is not up", osd.ID)
		}
	}
	for _, name := range v.OutOfQuorum {
		if slices.Contains(daemons.Monitors, name) {
			return fmt.Errorf("mon.%s is out of quorum", name)
		}
	}
	return nil
}
