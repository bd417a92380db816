//go:build lab

package rook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// removal is a run of `rook ceph osd remove`, with what its pod was given.
type removal struct {
	rook                                   *Rook
	namespace, endpoints, user, key, token string
	log                                    strings.Builder
}

func (job *removal) run(ctx context.Context, args []string) error {
	job.rook.record(Event{Kind: JobRun, Subject: strings.Join(args, " ")})
	flags := pflag.NewFlagSet("rook", pflag.ContinueOnError)
	flags.SetOutput(&job.log)
	ids := flags.String("osd-ids", "", "")
	preserve := flags.String("preserve-pvc", "false", "")
	forced := flags.String("force-osd-removal", "false", "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	force, forceErr := strconv.ParseBool(*forced)
	_, preserveErr := strconv.ParseBool(*preserve)
	switch {
	case !slices.Equal(flags.Args(), []string{"ceph", "osd", "remove"}):
		return fmt.Errorf("unknown command %q", flags.Args())
	case *ids == "" || job.endpoints == "":
		return errors.New("--osd-ids and ROOK_MON_ENDPOINTS are required")
	case job.user != adminUser || job.key != adminKey:
		return errors.New("the user or the key is not that of the Secret rook-ceph-mon")
	case forceErr != nil || preserveErr != nil:
		return errors.Join(forceErr, preserveErr)
	}

	osds, err := job.rook.Ceph.OSDs(ctx)
	if err != nil {
		return err
	}
	for text := range strings.SplitSeq(*ids, ",") {
		id, err := strconv.Atoi(text)
		switch state, listed := osds[id]; {
		case err != nil:
			fmt.Fprintf(&job.log, "skipping %q, which is no ID\n", text)
		case !listed:
			return fmt.Errorf("osd.%d is not in the OSD map", id)
		case state.Up:
			fmt.Fprintf(&job.log, "skipping osd.%d, which is up\n", id)
		default:
			job.remove(ctx, &daemon{kind: osd, id: text}, force)
		}
	}
	return context.Cause(ctx)
}

// remove only logs what fails, as Rook does.
func (job *removal) remove(ctx context.Context, d *daemon, force bool) {
	for _, known := range job.rook.snapshot() {
		if known.name() == d.name() {
			d.node = known.node
		}
	}
	job.ceph(ctx, "osd", "out", d.name())
	for !job.ceph(ctx, "osd", "safe-to-destroy", d.id) && !force {
		if !pause(ctx, time.Second) {
			return
		}
	}
	if err := job.deleteDeployment(ctx, d.deployment()); err != nil {
		fmt.Fprintln(&job.log, err)
	}
	job.ceph(ctx, "osd", "purge", d.name(), "--force", "--yes-i-really-mean-it")
	if err := job.rook.noticePurges(ctx); err != nil {
		fmt.Fprintln(&job.log, err)
	}
	// This fails while the host has other OSDs.
	job.ceph(ctx, "osd", "crush", "rm", d.node)
}

func (job *removal) ceph(ctx context.Context, args ...string) bool {
	output, err := job.rook.Ceph.Output(ctx, args...)
	fmt.Fprintln(&job.log, args, output, err)
	return err == nil
}

// deleteDeployment has only the rights of the pod's service account.
func (job *removal) deleteDeployment(ctx context.Context, name string) error {
	config := rest.AnonymousClientConfig(job.rook.config)
	config.BearerToken = job.token
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	return client.AppsV1().Deployments(job.namespace).Delete(ctx, name, metav1.DeleteOptions{})
}
