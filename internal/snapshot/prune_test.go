package snapshot

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func TestPrune(t *testing.T) {
	s := open(t, withKeys(t, Options{}))
	save(t, s, BeforeChange+"mine", 0)
	drop(t, s, auto(1), 1)
	predecessor := described(auto(2), 2)
	predecessor.ClusterID = "decaf"
	saveAs(t, s, predecessor)
	save(t, s, auto(3), 3)
	overwrite(t, s, auto(3)+".damaged", "set aside")
	save(t, s, auto(4), 4)
	drop(t, s, auto(5), 5)
	wantError(t, s.Prune(t.Context(), own, BeforeChange, 0), nil, "keep 1 or more")
	expect.OK(t, s.Prune(t.Context(), own, BeforeChange, 2))
	fetch(t, s, auto(3))
	expect.OK(t, s.Prune(t.Context(), own, BeforeChange, 1))
	wantList(t, s, BeforeChange+"mine local", auto(1)+" local", auto(2)+" local", auto(4)+" local", auto(5)+" local")
	same(t, nil, expect.Must(filepath.Glob(s.local.path(auto(3)+"*"))))
}

// Each word is a snapshot, oldest first: - for a good one, ! for a suspect one, and GENERATION:FROM>TO for an
// upgrade's.
func TestExpired(t *testing.T) {
	for name, c := range map[string]struct{ taken, kept string }{
		"the newest stay":                   {"- - - -", "2 3"},
		"suspects displace only suspects":   {"- - ! ! ! !", "0 1 4 5"},
		"good ones displace no suspect":     {"! - - -", "0 2 3"},
		"later changes":                     {"1:33>34 - - -", "0 2 3"},
		"retries of the upgrade":            {"1:33>34 1:34>34 1:34>34 1:34>34", "0 2 3"},
		"an upgrade that was slow to start": {"1:33>34 1:33>34 1:33>34 1:34>34 - -", "0 2 4 5"},
		"another target halfway":            {"1:33>34 1:34>35 - -", "0 1 2 3"},
		"the next upgrade":                  {"1:33>34 2:34>35 - -", "1 2 3"},
		"a suspect before the next one":     {"1:33>34 !2:34>35 - - ! !", "0 1 2 3 4 5"},
	} {
		t.Run(name, func(t *testing.T) {
			var infos []Info
			var names []string
			for i, word := range strings.Fields(c.taken) {
				info := Info{Name: strconv.Itoa(i)}
				word, suspect := strings.CutPrefix(word, "!")
				if suspect {
					info.Suspect = NoQuorum
				}
				if len(word) > 1 {
					info.Upgrade = &Upgrade{}
					expect.Must(fmt.Sscanf(word, "%d:%d>%d",
						&info.Upgrade.Generation, &info.Kubernetes.Minor, &info.Upgrade.Kubernetes.Minor))
				}
				infos = append(infos, info)
				names = append(names, info.Name)
			}
			expired := Expired(infos, 2)
			same(t, c.kept, strings.Join(slices.DeleteFunc(names, func(name string) bool {
				return slices.Contains(expired, name)
			}), " "))
		})
	}
}

func TestKind(t *testing.T) {
	for name, want := range map[string]string{
		auto(1):                                   BeforeChange,
		AutomaticName(BeforeRetry, at(1)):         BeforeRetry,
		AutomaticName(AfterRemoval, at(1)):        AfterRemoval,
		"scheduled-20260102T010000Z-cp-1.a":       Scheduled,
		"suspect-no-quorum-20260102T010000Z-cp-1": ScheduledSuspect,
		"suspect-corrupt-20260102T010000Z-cp-1":   ScheduledSuspect,
		"scheduled-maintenance":                   "",
		"before-change-42":                        "",
		"manual-20260102T010000Z":                 "",
	} {
		same(t, want, Kind(name))
	}
}

func TestPruneKeepsOlderOnesWhileTheNewestIsDamaged(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			s := open(t, withKeys(t, Options{}))
			save(t, s, "old", 1)
			save(t, s, "a", 2)
			overwrite(t, s, damage.file, damage.content)
			wantError(t, s.Prune(t.Context(), own, "", 1), ErrDamaged, damage.file)
			fetch(t, s, "old")
		})
	}
}
