package main

import (
	"fmt"
	"slices"
	"time"
)

const (
	stealLimit = 0.10
	// maxAttempts lets a run end on a machine that is always robbed.
	maxAttempts = 4
)

// sample is one run of one work.
type sample struct {
	took time.Duration
	// idle and steal are shares of the machine's CPU time.
	idle, steal float64
	// repeats counts the attempts that were thrown away.
	repeats int
}

func (s sample) disturbed() bool { return s.steal > stealLimit }

func (s sample) String() string {
	return fmt.Sprintf("%.2f s, CPU %.0f %% idle and %.1f %% stolen", s.took.Seconds(), 100*s.idle, 100*s.steal)
}

// undisturbed attempts works until each has a sample within the limit of steal, or else keeps the one
// with least. It never looks at the times, so it favours no tool.
func undisturbed(works []work, attempt func([]work) (map[work]sample, error)) (map[work]sample, error) {
	kept := map[work]sample{}
	for repeats := 0; len(works) > 0 && repeats < maxAttempts; repeats++ {
		taken, err := attempt(works)
		if err != nil {
			return nil, err
		}
		for _, w := range works {
			best := taken[w]
			if repeats > 0 && kept[w].steal < best.steal {
				best = kept[w]
			}
			best.repeats = repeats
			kept[w] = best
		}
		works = slices.DeleteFunc(slices.Clone(works), func(w work) bool { return !kept[w].disturbed() })
	}
	return kept, nil
}

// differences compares the runs of each round, since the machine's speed drifts by more than a small cost.
func differences(with, without []sample) []sample {
	added := make([]sample, min(len(with), len(without)))
	for round := range added {
		added[round].took = with[round].took - without[round].took
	}
	return added
}

type summary struct {
	median, least, most time.Duration
	mostSteal           float64
	repeats, disturbed  int
}

// summarise needs at least one sample.
func summarise(samples []sample) summary {
	var s summary
	var times []time.Duration
	for _, one := range samples {
		times = append(times, one.took)
		s.mostSteal = max(s.mostSteal, one.steal)
		s.repeats += one.repeats
		if one.disturbed() {
			s.disturbed++
		}
	}
	slices.Sort(times)
	n := len(times)
	s.least = times[0]
	s.median = (times[(n-1)/2] + times[n/2]) / 2
	s.most = times[n-1]
	return s
}
