package install

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/wait"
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

// AwaitStart waits for a restarted component, and makes sure that it serves its new certificates.
func AwaitStart(ctx context.Context, t *run.Task, change machine.Change) error {
	if change.Name == component.Etcd && step.Is[*op.Add](t.Step) {
		if err := checkEtcdPorts(ctx, t); err != nil {
			return err
		}
	}
	if err := AwaitHealth(ctx, t, change.Name, change.Health); err != nil {
		return err
	}
	// An API server that was unhealthy may have faults of its own, for a later step.
	if have, api := t.Remote.Facts(), component.APIServer; change.WithAPIServer && have.Unhealthy[string(api)] == "" {
		if err := AwaitHealth(ctx, t, api, have.Stamps[string(api)].Health); err != nil {
			return err
		}
	}
	if change.HasNewSettings() {
		return wait.Within(ctx, wait.StartLimit, func(ctx context.Context) error {
			return t.Remote.RequireContainerdSettings(ctx, change.Settings)
		})
	}
	for i, leaf := range change.Renew {
		if leaf.ServedAt == 0 || servesOwnCertificate(t, change.Name) {
			continue
		}
		err := awaitUnit(ctx, t, change.Name, func(ctx context.Context) error {
			return t.Remote.Serves(ctx, leaf, change.Issued[i].Certificate)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// servesOwnCertificate reports whether the cluster file has told the component to serve another certificate than
// Keelson's.
func servesOwnCertificate(t *run.Task, name component.Name) bool {
	custom := t.Layout.Spec.Component(t.Machine.Entry, spec.ComponentName(name))
	return custom.ExtraArgs["tls-cert-file"] != nil || custom.ExtraArgs["cert-file"] != nil ||
		custom.Config["tlsCertFile"] != nil
}

// AwaitHealth waits until a component passes its health check.
func AwaitHealth(ctx context.Context, t *run.Task, name component.Name, health facts.Health) error {
	switch {
	case name == component.Etcd:
		return awaitUnit(ctx, t, name, func(ctx context.Context) error {
			return wait.Within(ctx, crashCheckInterval, func(ctx context.Context) error {
				return t.Etcd.WaitHealthy(ctx, t.Address())
			})
		})
	case health.Port == 0:
		return nil
	}
	return awaitUnit(ctx, t, name, func(ctx context.Context) error {
		return t.Remote.Check(ctx, health, t.OwnCredentials().API)
	})
}

// awaitUnit waits for a check to pass, and gives up early on a unit that keeps crashing.
func awaitUnit(ctx context.Context, t *run.Task, name component.Name, check func(context.Context) error) error {
	// systemd's count may include restarts from before this change.
	asked, announced, before := time.Now(), false, math.MaxInt
	err := wait.Until(ctx, wait.StartLimit, healthInterval, func(ctx context.Context) error {
		err := check(ctx)
		if err == nil || time.Since(asked) < crashCheckInterval {
			return err
		}
		asked = time.Now()
		if !announced {
			t.Report("waiting for " + string(name))
			announced = true
		}
		if restarts, failed := t.Remote.Restarts(ctx, name.Unit()); errors.Is(failed, ssh.ErrHostKey) {
			return failed
		} else if failed == nil {
			before = min(before, restarts)
			if restarts-before >= crashLimit {
				return wait.Final{Err: errCrashing}
			}
		}
		return err
	})
	if err != nil && ctx.Err() == nil && !errors.Is(err, ssh.ErrHostKey) {
		return fmt.Errorf("%s is not healthy: %w. Its journal ends:\n%s", name, err, t.Remote.Journal(ctx, name.Unit()))
	}
	return err
}

// AwaitAll checks that each of these components is active and healthy.
func AwaitAll(ctx context.Context, t *run.Task, names []component.Name) error {
	var units []string
	for _, name := range names {
		if err := AwaitHealth(ctx, t, name, t.Remote.Facts().Stamps[string(name)].Health); err != nil {
			return err
		}
		if name.Unit() != "" {
			units = append(units, name.Unit())
		}
	}
	return wait.Until(ctx, wait.StartLimit, time.Second, func(ctx context.Context) error {
		return t.Remote.RequireRunning(ctx, units)
	})
}
