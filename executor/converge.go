package executor

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
)

const (
	// healthInterval is how often a unit that is starting is asked. Each question costs it a TLS handshake.
	healthInterval = 200 * time.Millisecond
	// crashCheckInterval is how often systemd is asked whether it keeps crashing.
	crashCheckInterval = 3 * time.Second
	// crashLimit is how often it may be restarted meanwhile.
	crashLimit = 3
)

var errCrashing = errors.New("it keeps crashing")

// converge makes components on the host equal to what is rendered for them,
// and healthy. adjust, if set, may edit each change before it is applied.
func (t *task) converge(ctx context.Context, names []component.Name, adjust func(*machine.Change)) error {
	// The API server's clients would back off if they started before it is ready.
	split := slices.Index(names, component.APIServer) + 1
	for _, wave := range [][]component.Name{names[:split], names[split:]} {
		changes, err := t.changes(wave, adjust)
		if err == nil && len(changes) > 0 {
			err = t.apply(ctx, changes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *task) changes(names []component.Name, adjust func(*machine.Change)) ([]machine.Change, error) {
	var changes []machine.Change
	have, keys, now := t.host.Facts(), t.Layout.Keys, time.Now()
	for _, name := range names {
		want, err := t.render(name)
		if err != nil {
			return nil, err
		}
		if t.Layout.AsInstalled {
			want, _ = want.AsInstalled(have)
		}
		change := machine.Change{Drift: component.Compare(want, have, keys, now)}
		if name == component.Kubelet {
			change.Before = component.StaleCheckpoints(t.Layout.Spec, t.Machine.Entry, have)
			change.Restart = change.Restart || len(change.Before) > 0
		}
		if adjust != nil {
			adjust(&change)
		}
		for _, leaf := range change.Renew {
			issued, err := keys.Issue(leaf.Leaf, now)
			if err != nil {
				return nil, err
			}
			change.Issued = append(change.Issued, issued)
		}
		if change.Any() || change.Restart {
			changes = append(changes, change)
		}
	}
	return changes, nil
}

func (t *task) apply(ctx context.Context, changes []machine.Change) error {
	for _, change := range changes {
		if err := t.putBinaries(ctx, change.Missing); err != nil {
			return err
		}
	}
	keepWrites := t.mustKeepWrites(ctx, changes)
	err := t.host.Apply(ctx, changes)
	for _, change := range changes {
		if err == nil && !change.Proven() {
			err = t.awaitStart(ctx, change)
		}
	}
	if err == nil && keepWrites {
		err = t.requireWrites(ctx)
	}
	if err == nil {
		err = t.host.Commit(ctx, changes, t.Layout.Keys, time.Now())
	}
	if err != nil && ctx.Err() == nil && (step.Is[*op.Configure](t.Step) || step.Is[*op.Upgrade](t.Step)) {
		err = t.rollBack(ctx, changes, err)
	}
	return err
}

// rollBack puts back the files with which the components last ran well.
func (t *task) rollBack(ctx context.Context, changes []machine.Change, cause error) error {
	var restored []component.Name
	for _, change := range changes {
		if !change.Changed || !change.Restart {
			continue
		}
		old := t.host.Facts().Stamps[string(change.Name)]
		// A new minor release of etcd that has run may have raised the cluster's version, and then the old one cannot start.
		if change.Name == component.Etcd && change.Version.Minor != old.Version.Minor && t.host.RequireRunning(ctx, []string{change.Name.Unit()}) == nil &&
			!errors.Is(cause, errCrashing) {
			continue
		}
		done, err := t.host.RollBack(ctx, change.Name)
		if done && err == nil {
			restored = append(restored, change.Name)
			err = t.awaitHealth(ctx, change.Name, old.Health)
		}
		if err != nil {
			return fmt.Errorf("%w\nPutting %s back as it was failed too: %w", cause, change.Name, err)
		}
	}
	if len(restored) == 0 {
		return cause
	}
	return fmt.Errorf("%w\nKeelson has put back the earlier files of %v, and changes no other host; correct the commit, or revert it", cause, restored)
}

// awaitStart waits for a restarted component, and makes sure that it serves its new certificates.
func (t *task) awaitStart(ctx context.Context, change machine.Change) error {
	if change.Name == component.Etcd && step.Is[*op.Add](t.Step) {
		if err := t.checkEtcdPorts(ctx); err != nil {
			return err
		}
	}
	if err := t.awaitHealth(ctx, change.Name, change.Health); err != nil {
		return err
	}
	for i, leaf := range change.Renew {
		if leaf.ServedAt == 0 || t.servesOwnCertificate(change.Name) {
			continue
		}
		err := t.awaitUnit(ctx, change.Name, func(ctx context.Context) error {
			return t.host.Serves(ctx, leaf.ServedAt, change.Issued[i].Certificate)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// servesOwnCertificate reports whether the cluster file has told the component to serve another certificate than Keelson's.
func (t *task) servesOwnCertificate(name component.Name) bool {
	custom := t.Layout.Spec.Component(t.Machine.Entry, spec.ComponentName(name))
	return custom.ExtraArgs["tls-cert-file"] != nil || custom.ExtraArgs["cert-file"] != nil || custom.Config["tlsCertFile"] != nil
}

func (t *task) awaitHealth(ctx context.Context, name component.Name, health facts.Health) error {
	switch {
	case name == component.Etcd:
		return t.awaitUnit(ctx, name, func(ctx context.Context) error {
			return within(ctx, crashCheckInterval, func(ctx context.Context) error { return t.etcd.WaitHealthy(ctx, t.address()) })
		})
	case health.Port == 0:
		return nil
	}
	return t.awaitUnit(ctx, name, func(ctx context.Context) error { return t.host.Check(ctx, health, t.current().api) })
}

// awaitUnit waits for a check to pass, and gives up early on a unit that keeps crashing.
func (t *task) awaitUnit(ctx context.Context, name component.Name, check func(context.Context) error) error {
	// systemd's count may include restarts from before this change.
	asked, announced, before := time.Now(), false, math.MaxInt
	err := waitFor(ctx, startLimit, healthInterval, func(ctx context.Context) error {
		err := check(ctx)
		if err == nil || time.Since(asked) < crashCheckInterval {
			return err
		}
		if asked = time.Now(); !announced {
			t.report("waiting for " + string(name))
			announced = true
		}
		if restarts, failed := t.host.Restarts(ctx, name.Unit()); errors.Is(failed, ssh.ErrHostKey) {
			return failed
		} else if failed == nil {
			if before = min(before, restarts); restarts-before >= crashLimit {
				return final{errCrashing}
			}
		}
		return err
	})
	if err != nil && ctx.Err() == nil && !errors.Is(err, ssh.ErrHostKey) {
		return fmt.Errorf("%s is not healthy: %w. Its journal ends:\n%s", name, err, t.host.Journal(ctx, name.Unit()))
	}
	return err
}

// awaitAll checks that each of these components is active and healthy.
func (t *task) awaitAll(ctx context.Context, names []component.Name) error {
	var units []string
	for _, name := range names {
		if err := t.awaitHealth(ctx, name, t.host.Facts().Stamps[string(name)].Health); err != nil {
			return err
		}
		if name.Unit() != "" {
			units = append(units, name.Unit())
		}
	}
	return waitFor(ctx, startLimit, time.Second, func(ctx context.Context) error { return t.host.RequireRunning(ctx, units) })
}

func (t *task) configure(ctx context.Context, o *op.Configure) error {
	if t.Role == spec.RoleEtcd {
		return t.restartMember(ctx, o)
	}
	return t.converge(ctx, o.Components, nil)
}

func (t *task) upgrade(ctx context.Context, o *op.Upgrade) error {
	if err := t.configure(ctx, &o.Configure); err != nil {
		return err
	}
	if t.Role == spec.RoleEtcd {
		return t.host.PruneBinaries(ctx, "etcd", t.Machine.EtcdVersion)
	}
	if t.Role == "" {
		return t.host.PruneBinaries(ctx, "kubernetes", t.Machine.AgentVersion, t.Machine.ControlPlaneVersion)
	}
	return nil
}
