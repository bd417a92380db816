package ceph

import (
	"context"
	"strings"
	"testing"
)

func warning(names ...string) Health {
	health := Health{Status: healthWarn, Checks: map[string]Check{}}
	for _, name := range names {
		health.Checks[name] = Check{Message: "so it is", Muted: name == "MUTED"}
	}
	return health
}

func TestWhatHoldsUpWork(t *testing.T) {
	own := Daemons{OSDs: []int{1}, Monitors: []string{"a"}}
	ownDown := []OSD{{ID: 0, Up: true, In: true}, {ID: 1, In: true}, {ID: 2}}
	for _, c := range []struct {
		name      string
		view      View
		tolerated []string
		absent    Daemons
		fit       bool
	}{
		{name: "no warning", view: View{Health: Health{Status: healthOK}}, fit: true},
		{name: "no report"},
		{
			name: "data that is unavailable, with no warning yet",
			view: View{Health: Health{Status: healthOK}, Unavailable: true},
		},
		{name: "a warning with no reason", view: View{Health: warning()}},
		{name: "a warning", view: View{Health: warning("RECENT_CRASH")}},
		{
			name:      "a tolerated and a muted one",
			view:      View{Health: warning("RECENT_CRASH", "MUTED")},
			tolerated: []string{"RECENT_CRASH"},
			fit:       true,
		},
		{
			name:      "one of two tolerated",
			view:      View{Health: warning("RECENT_CRASH", "OSD_NEARFULL")},
			tolerated: []string{"RECENT_CRASH"},
		},
		{
			name:      "a tolerated error",
			view:      View{Health: Health{Status: "HEALTH_ERR", Checks: map[string]Check{"OSD_FULL": {}}}},
			tolerated: []string{"OSD_FULL"},
		},
		{name: "the host's own absence", absent: own, fit: true,
			view: View{
				Health:      warning("OSD_DOWN", "OSD_RACK_DOWN", "PG_DEGRADED", "MON_DOWN"),
				OSDs:        ownDown,
				OutOfQuorum: []string{"a"},
			}},
		{
			name:   "another host's OSD too",
			absent: own,
			view:   View{Health: warning("OSD_DOWN"), OSDs: append(ownDown, OSD{ID: 3, In: true})},
		},
		{
			name:   "another host's monitor too",
			absent: own,
			view:   View{Health: warning("MON_DOWN"), OutOfQuorum: []string{"a", "b"}},
		},
		{
			name:   "the last copy on the absent host",
			absent: own,
			view:   View{Health: warning("OSD_DOWN", "PG_AVAILABILITY"), OSDs: ownDown},
		},
		{name: "degraded with no host absent", view: View{Health: warning("PG_DEGRADED")}},
	} {
		if err := c.view.Fit(c.view.Allows(c.tolerated, c.absent)); (err == nil) != c.fit {
			t.Errorf("%s: got %v, want fit to be %t", c.name, err, c.fit)
		}
	}
}

func TestWhichStatesMoveData(t *testing.T) {
	for state, want := range map[string]bool{
		"active+clean+remapped":                          false,
		"active+undersized+degraded":                     false,
		"active+remapped+backfill_wait":                  true,
		"active+recovering+degraded":                     true,
		"active+remapped+backfill_wait+backfill_toofull": false,
		"active+recovery_unfound+degraded":               false,
	} {
		if moving(state) != want {
			t.Errorf("moving(%q) is not %t", state, want)
		}
	}
}

func TestAnEmptyAnswerProvesNothing(t *testing.T) {
	for _, answer := range []string{"", "{}", "null", "usage: ceph"} {
		client := Client(func(context.Context, ...string) ([]byte, error) { return []byte(answer), nil })
		if _, err := client.OSDs(t.Context()); err == nil || !strings.Contains(err.Error(), "osd dump") {
			t.Errorf("%q as a map of OSDs: %v", answer, err)
		}
		if client.CanDestroy(t.Context(), []int{0}) == nil {
			t.Errorf("%q makes osd.0 safe to destroy", answer)
		}
	}
}

func TestTheMapIsReadOnlyWhereItCanMatter(t *testing.T) {
	const osdDown = `{"health": {"status": "HEALTH_WARN", "checks": {"OSD_DOWN": {}}}}`
	for _, c := range []struct {
		name, status string
		absent       []int
		asked        string
		fit          bool
	}{
		{"no warning", `{"health": {"status": "HEALTH_OK"}}`, nil, "status osd", true},
		{"a warning that nothing could explain", osdDown, nil, "status", false},
		{"the absent OSD is down", osdDown, []int{1}, "status osd", true},
		{"another OSD is down", osdDown, []int{0}, "status osd", false},
	} {
		var asked []string
		client := Client(func(_ context.Context, args ...string) ([]byte, error) {
			asked = append(asked, args[0])
			if args[0] == "status" {
				return []byte(c.status), nil
			}
			return []byte(`{"epoch": 1, "osds": [{"osd": 0, "up": 1, "in": 1}, {"osd": 1, "in": 1}]}`), nil
		})
		_, err := client.LookFit(t.Context(), nil, Daemons{OSDs: c.absent})
		if (err == nil) != c.fit || strings.Join(asked, " ") != c.asked {
			t.Errorf("%s: asked %v, and got %v", c.name, asked, err)
		}
	}
}
