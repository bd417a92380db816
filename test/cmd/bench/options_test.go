package main

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestOptionsChooseTurns(t *testing.T) {
	for _, test := range []struct {
		args  string
		round int
		want  string
	}{
		{
			"", 1, "[{keelson [create join idle replace]} {keelson-no-addons [create join replace]} " +
				"{keelson-no-proof [create]} {kubeadm [create join replace]} " +
				"{keelson [upgrade]} {keelson-no-addons [upgrade]} {kubeadm [upgrade]} " +
				"{keelson [bare]} {keelson [delay]}] 8 []",
		},
		{
			"--work delay,create --tool kubeadm,keelson", 2,
			"[{keelson [delay]} {kubeadm [create]} {keelson [create]}] 6 []",
		},
		{"--work join --tool keelson -- --timings -v", 1, "[{keelson [join]}] 7 [--timings -v]"},
	} {
		o, err := parseOptions(strings.Fields(test.args), io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(o.turns(test.round), len(o.machines()), o.keelsonFlags); got != test.want {
			t.Errorf("%q gives %s, want %s", test.args, got, test.want)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for args, want := range map[string]string{
		"--work destroy":             `--work has no "destroy"`,
		"--tool rke":                 `--tool has no "rke"`,
		"--runs 0":                   "give 1 or more",
		"create":                     "put Keelson's flags after --",
		"--work bare --tool kubeadm": "only the tool keelson",
	} {
		_, err := parseOptions(strings.Fields(args), io.Discard)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", args, err, want)
		}
	}
}
