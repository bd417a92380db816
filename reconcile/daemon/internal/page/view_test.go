package page

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/internal/health"
	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	expect.Same(t, want, got, cmp.AllowUnexported(bar{}, age{}), cmpopts.IgnoreUnexported(lane{}))
}

// fleet has workers from w-0000 on, of which the last cannot be reached and the first has a GPU.
func fleet(size int) *Board {
	hosts := make([]Host, size)
	for i := range hosts {
		hosts[i].HostResult = state.HostResult{
			Name: fmt.Sprintf("w-%04d", i), Roles: []spec.Role{spec.RoleWorker}, Result: state.HostChanged,
		}
	}
	hosts[0].Labels, hosts[size-1].Result = map[string]string{"GPU": "yes"}, state.HostUnreachable
	board := &Board{}
	board.SetCluster(Cluster{Name: "prod"}, hosts)
	return board
}

func TestHostsAreFoundAndPagedWithTheWorstFirst(t *testing.T) {
	notes := fleet(1000).read()
	for query, want := range map[string]string{
		"":                         "w-0999 1–50 of 1000 hosts  ?page=2#hosts",
		"page=-1":                  "w-0999 1–50 of 1000 hosts  ?page=2#hosts",
		"page=9999999999999999999": "w-0949 951–1000 of 1000 hosts ?page=19#hosts ",
		"health=ready&page=2":      "w-0050 51–100 of 999 hosts ?health=ready#hosts ?health=ready&page=3#hosts",
		"q=gpu%3Dyes+W-00":         "w-0000 1 host  ",
		"role=etcd":                "none   ",
	} {
		values, err := url.ParseQuery(query)
		same(t, nil, err)
		view, top := notes.hostsView(filterOf(values), noon, &phrase.Once{}), "none"
		if len(view.Rows) > 0 {
			top = view.Rows[0].Name
		}
		same(t, want, strings.Join([]string{top, view.Range, view.Previous, view.Next}, " "))
		same(t, "worker 999 of 1000 ready (1 unknown)", fmt.Sprint(view.Roles[0].Role, " ", view.Roles[0].Ready))
	}
}

func TestTheTimelineFollowsStepsAndOutlastsIdlePasses(t *testing.T) {
	board, at := fleet(2), func(seconds time.Duration) time.Time { return noon.Add(seconds * time.Second) }
	board.Begin(noon)
	board.Expect(3)
	add := state.StepResult{
		Action: "add", Host: "w-0000", Reason: "it is new", Status: state.StepRunning, Started: at(2),
	}
	board.Step(add, "")
	add.Status, add.Seconds = state.StepDone, 3
	board.Step(add, "")
	board.Step(state.StepResult{
		Action: "verify", Host: "w-0000", Reason: "it joins", Status: state.StepRunning, Started: at(5),
	}, "not Ready")
	view := board.read().view(filter{Health: health.Working}, at(10))
	same(t, "1 of 3 steps", view.Timeline.Progress)
	same(t, []*lane{{Host: "w-0000", Note: badge{"verify: not Ready", busy}, Bars: []bar{
		{extent{20, 30}, "add", "add (done, 3.0 s): it is new", good},
		{extent{50, 50}, "verify", "verify (running, 5.0 s): it joins", busy},
	}}}, view.Timeline.Lanes.Shown)
	same(t, "w-0000", view.Hosts.Rows[0].Name)

	ended := state.Pass{Started: noon, Finished: at(20), Outcome: state.Applied, Steps: []state.StepResult{add}}
	board.Record(ended)
	board.End(ended, nil)
	board.Begin(at(50))
	view = board.read().view(filter{}, at(51))
	same(t, "Up to date", view.Headline.Text)
	same(t, extent{10, 15}, view.Timeline.Lanes.Shown[0].Bars[0].extent)
}

func TestAnErrorIsOnThePageOnceAndWhole(t *testing.T) {
	journal := "kubelet keeps stopping. Its journal ends:\n" + strings.Repeat("a line of it\n", 300) + "the last line"
	cause := "add worker on w-1: " + journal
	for _, failure := range []string{"", "the cluster cannot go on:\njoin w-1: " + cause} {
		board, pass := &Board{}, state.Pass{
			Error: failure, Steps: []state.StepResult{{Host: "w-1", Status: state.StepFailed, Error: journal}},
			Hosts: []state.HostResult{{Name: "w-1", Result: state.HostFailed, Cause: cause}},
			Held:  []state.HeldWork{{Host: "w-1", Work: "join", Reason: cause}},
		}
		board.SetCluster(Cluster{}, []Host{{HostResult: pass.Hosts[0]}})
		board.Record(pass)
		board.Record(pass)
		board.End(pass, nil)
		// A filter that hides the host does not hide its error.
		for _, path := range []string{"/", "/?q=none"} {
			body := ask(t, board, "", path).Body.String()
			same(t, []int{1, 1}, []int{strings.Count(body, "keeps stopping"), strings.Count(body, "the last line")})
		}
	}
}

func TestAnAdoptionIsShownWhileItLasts(t *testing.T) {
	const progress = "from kubeadm: 1 of 2 hosts adopted"
	board := &Board{}
	board.SetCluster(Cluster{Adoption: []string{progress}}, nil)
	same(t, 1, strings.Count(ask(t, board, "", "/").Body.String(), progress))
	board.SetCluster(Cluster{}, nil)
	same(t, 0, strings.Count(ask(t, board, "", "/").Body.String(), "Adoption"))
}

func TestAPauseDoesNotHideLostQuorum(t *testing.T) {
	board := fleet(1)
	board.End(state.Pass{Outcome: state.Refused, Refusals: []state.Refusal{{Guard: "paused"}}}, nil)
	board.SetHealth(&state.Health{Etcd: &state.EtcdStatus{Problem: "etcd has no quorum"}, APIProblem: "refused"}, nil)
	same(t, []string{"etcd has no quorum", "the Kubernetes API does not answer: refused"},
		board.read().view(filter{}, noon).Outages)
}

func TestALongTimelineKeepsTheHostThatFailed(t *testing.T) {
	steps := make([]progress, 100)
	for i := range steps {
		steps[i].StepResult = state.StepResult{Host: fmt.Sprint(i), Status: state.StepRunning, Started: noon}
	}
	steps[99].Status = state.StepFailed
	lanes := timelineOf(steps, noon, noon, &phrase.Once{}).Lanes
	same(t, "99", lanes.Shown[0].Host)
	same(t, 100-maxLanes, lanes.More)
}

func TestTheCommandIsOfferedOnlyWhileAnApprovalWouldHelp(t *testing.T) {
	board := fleet(1)
	offered := func() bool { return strings.Contains(ask(t, board, "", "/").Body.String(), "keelson approve 1a2b") }
	refused := state.Pass{
		Plan: "1a2b", Commit: "new", Outcome: state.Refused, Refusals: []state.Refusal{{Approvable: true}, {}},
	}
	board.End(refused, nil)
	same(t, false, offered())
	refused.Refusals = refused.Refusals[:1]
	board.End(refused, nil)
	same(t, true, offered())
	// A repair runs beside the plan that waits.
	board.Begin(noon)
	board.Step(state.StepResult{Action: "configure"}, "")
	same(t, true, offered())
	board.SetCluster(Cluster{Accepted: "new"}, nil)
	same(t, false, offered())
}

func TestTimesThatRunOutAreMarked(t *testing.T) {
	n := notes{expiries: Expiries{
		Certificates: map[string]time.Time{"a": noon.Add(day), "b": noon.Add(-3 * time.Hour)},
		Authorities:  map[string]time.Time{"far": noon.Add(3650 * day), "near": noon.Add(30 * day)},
		Snapshot:     noon.Add(-3 * day),
	}}
	var got []string
	for _, e := range n.expiryViews(noon) {
		got = append(got, fmt.Sprint(e.Host, e.Name, e.Left.badge))
	}
	same(t, []string{"b{expired 3 h ago bad}", "far{10 years left plain}", "near{30 days left warn}"}, got)
	same(t, badge{"3 days ago", plain}, n.snapshot(noon).badge)
	n.expiries.Scheduled = true
	same(t, warn, n.snapshot(noon).Tone)
}

func TestTheBoardForgetsOldPassesAndTheirCommits(t *testing.T) {
	board := &Board{}
	board.SetCluster(Cluster{Completed: "0"}, nil)
	for i := range 100 {
		board.SetHead(git.Description{Hash: fmt.Sprint(i), Subject: fmt.Sprint("Change ", i)})
		board.Record(state.Pass{Commit: fmt.Sprint(i)})
	}
	view := board.read().view(filter{}, noon)
	same(t, []string{"Change 99", "Change 80", "Change 0"}, []string{
		view.Commit.Subject, view.History[HistoryLength-1].Subject, view.Applied.Subject,
	})
	same(t, []int{HistoryLength, HistoryLength + 2}, []int{len(view.History), len(board.commits)})
}

// slowReader lets a pass go on in the middle of an answer.
type slowReader struct {
	http.ResponseWriter
	meanwhile func()
}

func (r slowReader) Write(data []byte) (int, error) {
	r.meanwhile()
	return r.ResponseWriter.Write(data)
}

func TestASlowReaderHoldsNoLock(t *testing.T) {
	board, mux, free := fleet(1), http.NewServeMux(), false
	board.Mount(mux, "")
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/", nil)
	request.RemoteAddr = "127.0.0.1:40000"
	answer := httptest.NewRecorder()
	mux.ServeHTTP(slowReader{answer, func() { free = board.mu.TryLock() }}, request)
	same(t, true, free && answer.Code == http.StatusOK)
}

func BenchmarkThePageOf1000Hosts(b *testing.B) {
	mux := http.NewServeMux()
	fleet(1000).Mount(mux, "")
	request := httptest.NewRequestWithContext(b.Context(), http.MethodGet, "http://localhost/", nil)
	request.RemoteAddr = "127.0.0.1:40000"
	for b.Loop() {
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, request)
		b.ReportMetric(float64(answer.Body.Len()), "bytes")
	}
}
