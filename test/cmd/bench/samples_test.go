package main

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func lasting(seconds ...time.Duration) []sample {
	var samples []sample
	for _, s := range seconds {
		samples = append(samples, sample{took: s * time.Second})
	}
	return samples
}

func TestSummary(t *testing.T) {
	const s = time.Second
	for name, test := range map[string]struct {
		samples []sample
		want    summary
	}{
		"one":                  {lasting(7), summary{median: 7 * s, least: 7 * s, most: 7 * s}},
		"odd, with an outlier": {lasting(90, 2, 4, 1, 3), summary{median: 3 * s, least: s, most: 90 * s}},
		"even":                 {lasting(9, 1, 5, 3), summary{median: 4 * s, least: s, most: 9 * s}},
		"steal": {
			[]sample{{took: s, steal: 0.3, repeats: 3}, {took: s, steal: 0.1, repeats: 1}},
			summary{median: s, least: s, most: s, mostSteal: 0.3, repeats: 4, disturbed: 1},
		},
	} {
		if got := summarise(test.samples); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestDisturbedRunsAreRepeated(t *testing.T) {
	// An attempt's time is its number, to show which was kept.
	for name, test := range map[string]struct {
		steal     []map[work]float64
		wantAsked [][]work
		want      map[work]sample
	}{
		"at the limit": {
			[]map[work]float64{{create: 0.1, join: 0}},
			[][]work{{create, join}},
			map[work]sample{create: {took: 1, steal: 0.1}, join: {took: 1}},
		},
		"only the disturbed work": {
			[]map[work]float64{{create: 0.05, join: 0.11}, {create: 0, join: 0.02}},
			[][]work{{create, join}, {join}},
			map[work]sample{create: {took: 1, steal: 0.05}, join: {took: 2, steal: 0.02, repeats: 1}},
		},
		"never calm": {
			[]map[work]float64{{create: 0.5}, {create: 0.2}, {create: 0.4}, {create: 0.3}},
			[][]work{{create, join}, {create}, {create}, {create}},
			map[work]sample{create: {took: 2, steal: 0.2, repeats: 3}, join: {took: 1}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var asked [][]work
			got, err := undisturbed([]work{create, join}, func(works []work) (map[work]sample, error) {
				asked = append(asked, works)
				taken := map[work]sample{}
				for _, w := range []work{create, join} {
					taken[w] = sample{took: time.Duration(len(asked)), steal: test.steal[len(asked)-1][w]}
				}
				return taken, nil
			})
			if err != nil {
				t.Fatal(err)
			}
			diff := cmp.Diff(test.wantAsked, asked) + cmp.Diff(test.want, got, cmp.AllowUnexported(sample{}))
			if diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAFailedRunIsNotRepeated(t *testing.T) {
	failure, attempts := errors.New("a host is down"), 0
	_, err := undisturbed([]work{create}, func([]work) (map[work]sample, error) {
		attempts++
		return nil, failure
	})
	if !errors.Is(err, failure) || attempts != 1 {
		t.Errorf("got %v after %d attempts", err, attempts)
	}
}

func TestStealIsAShareOfTheInterval(t *testing.T) {
	before, err := parseCPU("cpu  100 10 50 800 20 5 5 9000 40 0\ncpu0 1 1 1 1 1 1 1 1 1 1\n")
	if err != nil {
		t.Fatal(err)
	}
	after, err := parseCPU("cpu  180 15 75 850 30 7 8 9025 110 0\n")
	if err != nil {
		t.Fatal(err)
	}
	if idle, stolen := after.sharesSince(before); idle != 0.25 || stolen != 0.125 {
		t.Errorf("got %v idle and %v stolen, want 0.25 and 0.125", idle, stolen)
	}
	if idle, stolen := before.sharesSince(before); idle != 0 || stolen != 0 {
		t.Errorf("within one tick, got %v idle and %v stolen", idle, stolen)
	}
	for _, text := range []string{"", "cpu  1 2 3 4\ncpu0 5 6 7 8", "intr 1 2 3 4 5 6 7 8"} {
		if _, err := parseCPU(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestReport(t *testing.T) {
	var got strings.Builder
	err := results{
		{create, kubeadm}:         lasting(60, 40, 50),
		{create, keelson}:         lasting(17, 16, 30),
		{create, keelsonNoAddons}: lasting(15),
		{join, kubeadm}:           lasting(2),
		{join, keelson}:           lasting(2),
		{replace, keelson}:        lasting(20),
		{bare, keelson}:           {{took: time.Minute, steal: 0.25, repeats: 3}},
	}.write(&got)
	if err != nil {
		t.Fatal(err)
	}
	const want = `
WORK     TOOL               RUNS  MEDIAN   RANGE             MOST STEAL                 REPEATS  RATIO  TARGET
create   keelson            3     17.00 s  16.00 to 30.00 s  0.0 %                      0        0.340  0.33, missed
create   keelson-no-addons  1     15.00 s  15.00 to 15.00 s  0.0 %                      0        0.300  0.33, met
create   kubeadm            3     50.00 s  40.00 to 60.00 s  0.0 %                      0        -      -
join     keelson            1     2.00 s   2.00 to 2.00 s    0.0 %                      0        1.000  1.00, met
join     kubeadm            1     2.00 s   2.00 to 2.00 s    0.0 %                      0        -      -
replace  keelson            1     20.00 s  20.00 to 20.00 s  0.0 %                      0        -      -
bare     keelson            1     60.00 s  60.00 to 60.00 s  25.0 % (1 over the limit)  3        -      -
`
	if diff := cmp.Diff(want, "\n"+got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestTheProofIsMeasuredWithinEachRound(t *testing.T) {
	for want, without := range map[string][]sample{
		"the proof adds 2.00 s (1.00 to 10.00) of 2s, met": lasting(25, 25, 30),
		// The medians differ by one second.
		"the proof adds 3.00 s (0.00 to 5.00) of 2s, missed": lasting(24, 26, 35),
	} {
		measured := results{{create, keelson}: lasting(27, 26, 40), {create, keelsonNoProof}: without}
		if _, got := measured.compare(row{create, keelsonNoProof}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
