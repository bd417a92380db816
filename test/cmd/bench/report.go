package main

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"
)

// targets are the most that Keelson may take, as a share of kubeadm's time.
var targets = map[work]float64{create: 0.33, join: 1, replace: 0.8, upgrade: 0.5}

// proofTarget is the most that the proof that pods work may add to a creation.
const idleTarget, proofTarget = 300 * time.Millisecond, 2 * time.Second

type row struct {
	work work
	tool tool
}

type results map[row][]sample

func (r results) add(t tool, samples map[work]sample) {
	for w, s := range samples {
		r[row{w, t}] = append(r[row{w, t}], s)
	}
}

func (r results) write(to io.Writer) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WORK\tTOOL\tRUNS\tMEDIAN\tRANGE\tMOST STEAL\tREPEATS\tRATIO\tTARGET")
	for _, w := range allWorks {
		for _, t := range allTools {
			samples := r[row{w, t}]
			if len(samples) == 0 {
				continue
			}
			s := summarise(samples)
			steal := fmt.Sprintf("%.1f %%", 100*s.mostSteal)
			if s.disturbed > 0 {
				steal += fmt.Sprintf(" (%d over the limit)", s.disturbed)
			}
			ratio, target := r.compare(row{w, t})
			fmt.Fprintf(table, "%s\t%s\t%d\t%.2f s\t%.2f to %.2f s\t%s\t%d\t%s\t%s\n",
				w, t, len(samples), s.median.Seconds(), s.least.Seconds(), s.most.Seconds(), steal, s.repeats,
				ratio, target)
		}
	}
	return table.Flush()
}

// compare sets a row's median against kubeadm's, or its runs without the proof against those with it.
func (r results) compare(ours row) (ratio, target string) {
	if proved := r[row{ours.work, keelson}]; ours.tool == keelsonNoProof && len(proved) > 0 {
		added := summarise(differences(proved, r[ours]))
		return "-", fmt.Sprintf("the proof adds %.2f s (%.2f to %.2f) of %s, %s", added.median.Seconds(),
			added.least.Seconds(), added.most.Seconds(), proofTarget, verdict(added.median <= proofTarget))
	}
	theirs := r[row{ours.work, kubeadm}]
	if ours.work == idle {
		return "-", idleTarget.String() + ", " + verdict(summarise(r[ours]).median < idleTarget)
	}
	if ours.tool == kubeadm || len(theirs) == 0 {
		return "-", "-"
	}
	share := summarise(r[ours]).median.Seconds() / summarise(theirs).median.Seconds()
	return fmt.Sprintf("%.3f", share), fmt.Sprintf("%.2f, %s", targets[ours.work], verdict(share <= targets[ours.work]))
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "missed"
}
