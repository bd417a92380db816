package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/pflag"
)

// work is something to time.
type work string

const (
	create  work = "create"
	join    work = "join"
	replace work = "replace"
	// idle is a pass of Keelson's loop with nothing to do.
	idle work = "idle"
	// upgrade has a cluster of its own, which is a minor version behind.
	upgrade work = "upgrade"
	// These are creations too, by Keelson alone.
	bare  work = "bare"
	delay work = "delay"
)

// tool does the work.
type tool string

const (
	keelson tool = "keelson"
	// keelsonNoAddons leaves out CoreDNS and kube-proxy, as kubeadm does here, and so the proof that needs them.
	keelsonNoAddons tool = "keelson-no-addons"
	// keelsonNoProof has kubelets without static pods, which the proof that pods work passes by.
	keelsonNoProof tool = "keelson-no-proof"
	kubeadm        tool = "kubeadm"
)

var (
	allWorks = []work{create, join, idle, replace, upgrade, bare, delay}
	allTools = []tool{keelson, keelsonNoAddons, keelsonNoProof, kubeadm}
)

func (t tool) does(w work) bool {
	return t == keelson || w == create || t != keelsonNoProof && (w == join || w == replace || w == upgrade)
}

type options struct {
	works        []work
	tools        []tool
	runs         int
	logs         string
	verbose      bool
	keelsonFlags []string
}

func parseOptions(args []string, help io.Writer) (options, error) {
	var o options
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	flags.Usage = func() {
		fmt.Fprintf(help, "Usage: bench [flags] [-- flags for keelson reconcile]\n%s", flags.FlagUsages())
	}
	works := flags.StringSlice("work", nil, fmt.Sprintf("what to time, of %s (default all)", allWorks))
	tools := flags.StringSlice("tool", nil, fmt.Sprintf("whom to time, of %s (default all)", allTools))
	flags.IntVar(&o.runs, "runs", 5, "how many runs of each")
	flags.StringVar(&o.logs, "logs", "bin/bench", "the directory for the tools' logs")
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "print the logs too")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	o.keelsonFlags = flags.Args()
	if flags.NArg() > 0 && flags.ArgsLenAtDash() != 0 {
		return o, fmt.Errorf("%q is not a flag: put Keelson's flags after --", flags.Arg(0))
	}
	if o.runs < 1 {
		return o, fmt.Errorf("--runs is %d: give 1 or more", o.runs)
	}
	var badWork, badTool error
	o.works, badWork = pick("--work", *works, allWorks)
	o.tools, badTool = pick("--tool", *tools, allTools)
	if err := errors.Join(badWork, badTool); err != nil {
		return o, err
	}
	if len(o.turns(1)) == 0 {
		return o, fmt.Errorf("only the tool %s does %s: add it to --tool", keelson, o.works)
	}
	return o, nil
}

// pick keeps the order of all. No name means every one.
func pick[Name ~string](flag string, names []string, all []Name) ([]Name, error) {
	for _, name := range names {
		if !slices.Contains(all, Name(name)) {
			return nil, fmt.Errorf("%s has no %q: choose from %s", flag, name, all)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(name Name) bool {
		return len(names) > 0 && !slices.Contains(names, string(name))
	}), nil
}

// turn is what one tool does with one cluster.
type turn struct {
	tool  tool
	works []work
}

// turns lists a round. Every other one is backwards, so that no tool always follows the same one.
func (o options) turns(round int) []turn {
	var turns []turn
	together := slices.DeleteFunc(slices.Clone(o.works), func(w work) bool {
		return w == upgrade || w == bare || w == delay
	})
	for _, group := range append([][]work{together}, slices.Collect(slices.Chunk(o.works[len(together):], 1))...) {
		for _, t := range o.tools {
			works := slices.DeleteFunc(slices.Clone(group), func(w work) bool { return !t.does(w) })
			if len(works) > 0 {
				turns = append(turns, turn{t, works})
			}
		}
	}
	if round%2 == 0 {
		slices.Reverse(turns)
	}
	return turns
}

// machines lists the hosts that the chosen works need.
func (o options) machines() []string { return hostsOf(shapesOf(o.works)) }
