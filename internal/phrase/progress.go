package phrase

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/state"
)

// doings says what each action does. HOST stands for the host, with the role where the step has one.
var doings = map[string]string{
	"fetch": "fetching binaries", "stage": "staging HOST", "prepare": "preparing HOST", "add": "adding HOST",
	"remove": "removing HOST", "register": "registering HOST", "verify": "verifying HOST",
	"configure": "configuring HOST", "upgrade": "upgrading HOST", "label": "labelling HOST",
	"hook": "running hooks for HOST", "addons": "applying add-ons", "wait": "checking an add-on",
	"drain": "draining HOST", "reboot": "rebooting HOST", "reimage": "reimaging HOST", "release": "uncordoning HOST",
	"ceph-stop": "stopping Ceph on HOST", "ceph-start": "starting Ceph on HOST", "ceph-wait": "checking Ceph",
	"ceph-out": "moving Ceph's data off HOST", "ceph-purge": "purging the OSDs of HOST", "clean": "cleaning HOST",
	"cordon": "cordoning HOST", "purge": "deleting etcd's data on HOST", "snapshot": "saving a snapshot",
	"compact": "compacting etcd", "defragment": "defragmenting HOST", "disarm": "disarming etcd's alarm",
	"unpack": "unpacking the snapshot on HOST", "stop": "stopping HOST", "restore": "restoring HOST",
	"recover": "recovering etcd from HOST", "downgrade": "downgrading HOST", "prove": "checking that pods work",
	"reset-trust": "taking out retired CAs", "refresh-pods": "refreshing pods",
	"renew": "renewing certificates of HOST", "rotate": "rotating keys",
	"adopt": "adopting HOST", "give-back": "giving HOST back",
}

// Doing names a step, as in "draining web-2".
func Doing(step state.Activity) string {
	host := cmp.Or(step.Host, "the cluster")
	if step.Role != "" {
		host = string(step.Role) + " on " + host
	}
	return strings.Replace(cmp.Or(doings[step.Action], step.Action+" HOST"), "HOST", host, 1)
}

// Waiting says what a step waits for, or else what it is at, as in "blocked 4 min by the budget shop/db".
// With a zero now, it leaves out for how long.
func Waiting(step state.Activity, now time.Time) string {
	lasted := func(since time.Time) string {
		if now.IsZero() {
			return ""
		}
		return " " + Span(now.Sub(since))
	}
	detail, _, _ := strings.Cut(cmp.Or(step.Detail, step.Reason), "\n")
	if step.Wait == nil {
		if now.IsZero() {
			return detail
		}
		return fmt.Sprintf("%s (%s)", detail, Span(now.Sub(step.Started)))
	}
	names, waiting := step.Wait.Names, "waiting"+lasted(step.Wait.Since)
	switch step.Wait.For {
	case state.WaitBudget:
		return "blocked" + lasted(step.Wait.Since) + " by " + named("budget", names)
	case state.WaitPods:
		return waiting + " for " + named("pod", names) + " to go"
	case state.WaitHook:
		return waiting + " for " + named("hook", names)
	case state.WaitBoot:
		return waiting + " for it to boot"
	case state.WaitCeph:
		return waiting + " for Ceph: " + detail
	default:
		return waiting + ": " + detail
	}
}

func named(noun string, names []string) string {
	switch len(names) {
	case 0:
		return "a " + noun
	case 1:
		return "the " + noun + " " + names[0]
	}
	return "the " + noun + "s " + Names(names)
}

// Progress has a line for each step in hand. The first also says how far the pass is, as in
// "draining web-2, 3 of 12; blocked 4 min by the budget shop/db". now may be zero, as for Waiting.
func Progress(progress state.Progress, now time.Time) []string {
	if len(progress.Running) == 0 {
		doing := map[state.Stage]string{
			state.StageFetch: "fetching the commit", state.StageObserve: "observing the hosts",
			state.StageSettle: "waiting for services to become healthy", state.StageExecute: "between two steps",
		}[progress.Stage]
		return []string{cmp.Or(doing, "planning") + position(progress, "")}
	}
	lines := make([]string, len(progress.Running))
	for i, step := range progress.Running {
		lines[i] = Doing(step)
		if i == 0 {
			lines[i] += position(progress, step.Host)
		}
		lines[i] += "; " + Waiting(step, now)
	}
	return lines
}

// position counts hosts in a rollout, and steps in other work.
func position(progress state.Progress, host string) string {
	switch rollout := progress.Rollout; {
	case rollout == nil || rollout.Total() < 2:
		return fmt.Sprintf(", %d of %s done", progress.StepsEnded, Count(progress.StepsPlanned, "step"))
	case slices.Contains(rollout.Left, host):
		return fmt.Sprintf(", %d of %d", len(rollout.Done)+1, rollout.Total())
	default:
		return ", " + Rollout(rollout)
	}
}

// Rollout counts the hosts that are done.
func Rollout(rollout *state.Rollout) string {
	return fmt.Sprintf("%d of %s done", len(rollout.Done), Count(rollout.Total(), "host"))
}
